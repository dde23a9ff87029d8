//! Days and spans of days, as people type them.

use std::ops::RangeInclusive;

use chrono::{Days, Month, Months, NaiveDate};
use itertools::Itertools;

const EXAMPLES: &str = "2026-03-14, 20260314, 14.3.2026, 14 March 2026, 2026-03, yesterday, \
                        3 days ago, or 2026-03-01..2026-03-14";

/// The days that a text names: one, a month, or from one such to another.
pub fn days(text: &str, today: NaiveDate) -> Result<RangeInclusive<NaiveDate>, String> {
    let text = text.trim();
    // DICOM's own ranges have a hyphen.
    let dicom = text.split_once('-').filter(|(from, to)| from.len() == 8 && to.len() == 8);
    let dicom = dicom.filter(|(from, _)| from.bytes().all(|byte| byte.is_ascii_digit()));
    let Some((from, to)) = text.split_once("..").or(dicom) else { return period(text, today) };
    Ok(*period(from, today)?.start()..=*period(to, today)?.end())
}

fn period(text: &str, today: NaiveDate) -> Result<RangeInclusive<NaiveDate>, String> {
    let lower = text.to_ascii_lowercase();
    let words =
        lower.split([' ', '-', '/', '.', ',']).filter(|word| !word.is_empty()).collect_vec();
    let ago = |count: &str, days: u64| {
        let count: u16 = count.parse().ok()?;
        today.checked_sub_days(Days::new(u64::from(count) * days))
    };
    let day = match words[..] {
        ["today"] => Some(today),
        ["yesterday"] => today.pred_opt(),
        [count, "day" | "days", "ago"] => ago(count, 1),
        [count, "week" | "weeks", "ago"] => ago(count, 7),
        [digits] if digits.len() == 8 && digits.is_ascii() => {
            date(&digits[..4], &digits[4..6], &digits[6..])
        }
        [one, other] => {
            let first = date(one, other, "1").or_else(|| date(other, one, "1"));
            match first.and_then(|first| Some(first..=(first + Months::new(1)).pred_opt()?)) {
                Some(month) => return Ok(month),
                None => None,
            }
        }
        [year, month, day] if year.len() == 4 && year.parse::<u16>().is_ok() => {
            date(year, month, day)
        }
        [one, other, year] => match (date(year, other, one), date(year, one, other)) {
            // Whoever writes dots puts the day first.
            (Some(one), Some(other)) if one != other && !text.contains('.') => {
                return Err(format!("{text:?} may be {one} or {other}: write one of those"));
            }
            (one, other) => one.or(other),
        },
        _ => None,
    };
    day.map(|day| day..=day).ok_or_else(|| format!("{text:?} is no date, unlike {EXAMPLES}"))
}

fn date(year: &str, month: &str, day: &str) -> Option<NaiveDate> {
    let year = year.parse().ok().filter(|year| (1970..=9999).contains(year))?;
    let named = if month == "sept" { Ok(Month::September) } else { month.parse::<Month>() };
    let month = named.map(|month| month.number_from_month()).or_else(|_| month.parse()).ok()?;
    let day = ["st", "nd", "rd", "th"].iter().find_map(|end| day.strip_suffix(end)).unwrap_or(day);
    NaiveDate::from_ymd_opt(year, month, day.parse().ok()?)
}
