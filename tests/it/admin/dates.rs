//! Dates as people type them.

use chrono::{Days, NaiveDate};
use ctscribe::dates::readings;
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const TODAY: NaiveDate = NaiveDate::from_ymd_opt(2026, 3, 10).unwrap();

#[test]
fn each_spelling_has_its_readings() {
    for (text, expected) in [
        (" Today", "2026-03-10+1"),
        ("yesterday", "2026-03-09+1"),
        ("20260304", "2026-03-04+1"),
        ("2026/3/4", "2026-03-04+1"),
        ("4.3.26", "2026-03-04+1"),
        ("4/3/2026", "2026-03-04+1 2026-04-03+1"),
        ("03/03/2026", "2026-03-03+1"),
        ("12-31-2025", "2025-12-31+1"),
        ("04MAR2026", "2026-03-04+1"),
        ("Sept. 2nd, 2025", "2025-09-02+1"),
        ("1st of August", "2025-08-01+1"),
        ("Feb 29", "2024-02-29+1"),
        ("2026-02", "2026-02-01+28"),
        ("december 2025", "2025-12-01+31"),
        ("2026-02-30", ""),
        ("2026", ""),
        ("12345678", ""),
        ("ACC-2026-03", ""),
        ("1.2.840", ""),
        ("", ""),
    ] {
        let days = readings(text, TODAY);
        let days = days.iter().map(|it| format!("{}+{}", it.start, (it.end - it.start).num_days()));
        assert_eq!(days.format(" ").to_string(), expected, "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_day_is_found_however_it_is_written(back in 0..9000_u64) {
        let day = TODAY - Days::new(back);
        for format in ["%F", "%Y%m%d", "%d.%m.%Y", "%-d/%-m/%y", "%m/%d/%Y", "%-d %B %Y", "%b %-d, %Y", "%d-%b-%y"] {
            let found = readings(&day.format(format).to_string(), TODAY);
            prop_assert!(found.contains(&(day..day + Days::new(1))), "{day} as {format}");
        }
    }

    #[test]
    fn no_text_means_more_than_two_dates(text in "([0-9]{0,9}|[ ./+-]|mar|é|İ|٣){0,6}") {
        prop_assert!(readings(&text, TODAY).len() <= 2);
    }
}
