//! Values as the pages write them.

use askama::Template;
use askama::filters::HtmlSafe;
use chrono::{DateTime, Local, Utc};
use itertools::Itertools;

use crate::db::admin::Listed;

/// A method, so that a template may call it on a value or on a reference.
pub trait Show {
    fn shown(&self) -> String;
}

impl Show for DateTime<Utc> {
    fn shown(&self) -> String {
        self.with_timezone(&Local).format("%F %T").to_string()
    }
}

impl Show for i64 {
    fn shown(&self) -> String {
        let digits = self.to_string().chars().collect_vec();
        digits.rchunks(3).rev().map(String::from_iter).join(",")
    }
}

impl Show for String {
    fn shown(&self) -> String {
        if self.is_empty() { "–".into() } else { self.clone() }
    }
}

impl<T: Show> Show for Option<T> {
    fn shown(&self) -> String {
        self.as_ref().map_or("–".into(), T::shown)
    }
}

/// A length of time.
pub struct Seconds(pub f64);

impl Show for Seconds {
    fn shown(&self) -> String {
        let units = [("d", 86_400.0), ("h", 3600.0), ("min", 60.0)];
        let (unit, seconds) =
            units.into_iter().find(|it| self.0 >= 2.0 * it.1).unwrap_or(("s", 1.0));
        format!("{} {unit}", two_digits(self.0 / seconds))
    }
}

/// A share of 1.
pub struct Share(pub f64);

impl Show for Share {
    fn shown(&self) -> String {
        format!("{}%", two_digits(100.0 * self.0))
    }
}

/// What is not zero never shows as zero.
fn two_digits(value: f64) -> f64 {
    let decimals = if value > 0.0 { (1.0 - value.log10().floor()).clamp(0.0, 6.0) } else { 0.0 };
    (value * 10_f64.powf(decimals)).round() / 10_f64.powf(decimals)
}

/// The time from `at` to `now`.
pub fn since(at: &DateTime<Utc>, now: &DateTime<Utc>) -> String {
    Seconds((*now - at).num_seconds().max(0) as f64).shown()
}

/// A name such as `delivery-failed` as words.
pub fn words(name: &str) -> String {
    let words = name
        .split('-')
        .map(|it| if ["ct", "pdf"].contains(&it) { it.to_uppercase() } else { it.into() })
        .join(" ");
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// A state in words. Its colour only repeats them.
#[derive(Template)]
#[template(source = r#"<span class="badge {{ tone }}">{{ text }}</span>"#, ext = "html")]
pub struct Badge {
    tone: &'static str,
    text: String,
}

impl HtmlSafe for Badge {}

pub fn badge(state: &str) -> Badge {
    let tone = match state {
        "reported" | "delivered" | "committed" | "running" | "up-to-date" => "good",
        "receiving" | "analysing" | "waiting" | "pending" | "awaited" | "sending" => "busy",
        "declined" | "retrying" | "superseded" | "disk-nearly-full" => "wary",
        "failed" | "some-failed" | "silent" => "bad",
        _ => "",
    };
    Badge { tone, text: words(state) }
}

/// Most studies bring a localizer and a second kernel, so those declines call for no attention.
pub fn standing(series: &Listed) -> Badge {
    let badge = badge(series.outcome.as_ref().unwrap_or(&series.state));
    match series.reason.as_deref() {
        Some("not-selected" | "not-a-volume" | "not-ct") => Badge { tone: "", ..badge },
        Some("analysis-failed") => Badge { tone: "bad", ..badge },
        _ => badge,
    }
}
