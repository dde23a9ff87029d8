//! Dates as people type them.

use std::ops::{Range, RangeInclusive};

use chrono::{DateTime, Datelike, Days, Local, Month, Months, NaiveDate, NaiveTime, Utc};
use itertools::Itertools;

const EXAMPLES: &str = "2026-03-14, 20260314, 14.3.2026, 14 March 2026, 2026-03, yesterday, \
                        3 days ago, or 2026-03-01..2026-03-14";

/// The days that a text must mean: one, a month, or from one such to another.
pub fn days(text: &str, today: NaiveDate) -> Result<RangeInclusive<NaiveDate>, String> {
    let text = text.trim();
    let only = |text: &str| match &readings(text, today)[..] {
        [] => Err(format!("{text:?} is no date, unlike {EXAMPLES}")),
        [days] => Ok(days.clone()),
        all => {
            let starts = all.iter().map(|days| days.start).join(" or ");
            Err(format!("{text:?} may be {starts}: write one of those"))
        }
    };
    // DICOM's own ranges have a hyphen.
    let dicom = text.split_once('-').filter(|(from, _)| number(from, 8..=8).is_some());
    let (from, to) = text.split_once("..").or(dicom).unwrap_or((text, text));
    Ok(only(from)?.start..=only(to)?.end - Days::new(1))
}

/// The days that a text may mean. `03/04/2026` has two readings, and most text has none.
pub fn readings(text: &str, today: NaiveDate) -> Vec<Range<NaiveDate>> {
    let text = text.trim().to_lowercase();
    let parts = parts(&text);
    let day = |year, month, day: &str| {
        let day = number(day, 1..=2)?;
        Some(single(NaiveDate::from_ymd_opt(year?, month?, day)?))
    };
    let month = |year, month| {
        let first = NaiveDate::from_ymd_opt(year?, month?, 1)?;
        Some(first..first + Months::new(1))
    };
    // With no year, it is the last such day that has come.
    let recent = |month, it| {
        let days = (0..=4).filter_map(|back| day(Some(today.year() - back), month, it));
        days.into_iter().find(|days| days.start <= today)
    };
    let ago = |count, days: u64| {
        today.checked_sub_days(Days::new(u64::from(number(count, 1..=4)?) * days)).map(single)
    };
    let found = match parts[..] {
        ["today"] => vec![Some(single(today))],
        ["yesterday"] => vec![today.pred_opt().map(single)],
        [count, "day" | "days", "ago"] => vec![ago(count, 1)],
        [count, "week" | "weeks", "ago"] => vec![ago(count, 7)],
        [it] if it.len() == 8 && it.is_ascii() => {
            vec![day(year(&it[..4]), number(&it[4..6], 2..=2), &it[6..])]
        }
        [a, b] => vec![
            month(year(a), any_month(b)),
            month(year(b), any_month(a)),
            recent(named_month(a), b),
            recent(named_month(b), a),
        ],
        [a, b, c] => {
            let last = year(c).or(number(c, 2..=2).map(|it| 2000 + it as i32));
            // Nobody who writes dots puts the month first.
            let first = if text.contains('.') { named_month(a) } else { any_month(a) };
            vec![day(year(a), any_month(b), c), day(last, any_month(b), a), day(last, first, b)]
        }
        _ => vec![],
    };
    found.into_iter().flatten().unique().collect()
}

/// When a day starts in the node's time zone. Where clocks skip midnight, that is a little later.
pub fn start_of(day: NaiveDate) -> DateTime<Utc> {
    let midnight = day.and_time(NaiveTime::MIN);
    let hours = (0..=24).map(|hours| midnight + chrono::Duration::hours(hours));
    let mut starts = hours.filter_map(|time| time.and_local_timezone(Local).earliest());
    starts.next().expect("no time zone skips more than a day").to_utc()
}

fn single(day: NaiveDate) -> Range<NaiveDate> {
    day..day + Days::new(1)
}

/// The runs of digits and of letters, less the words that only join them.
fn parts(text: &str) -> Vec<&str> {
    let words = text.split(|it: char| it.is_whitespace() || ",./-".contains(it));
    let runs = words.flat_map(|word| {
        let runs = word.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| str::from_utf8(run).expect("it is cut beside ASCII"))
    });
    let is_filler = |it: &str| ["st", "nd", "rd", "th", "of"].contains(&it);
    runs.enumerate().filter(|&(at, it)| at == 0 || !is_filler(it)).map(|(_, it)| it).collect()
}

fn number(text: &str, digits: RangeInclusive<usize>) -> Option<u32> {
    text.parse().ok().filter(|_| digits.contains(&text.len()))
}

fn year(text: &str) -> Option<i32> {
    number(text, 4..=4).map(|it| it as i32).filter(|it| (1900..2200).contains(it))
}

fn named_month(text: &str) -> Option<u32> {
    let text = if text == "sept" { "sep" } else { text };
    text.parse::<Month>().ok().map(|it| it.number_from_month())
}

fn any_month(text: &str) -> Option<u32> {
    named_month(text).or(number(text, 1..=2))
}
