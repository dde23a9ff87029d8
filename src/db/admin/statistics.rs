//! Outcomes, turnaround and positive rates over time, from the tallies that triggers keep.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::db::{Db, Result};

/// The length of a period. Periods are in UTC, and a week starts on Monday.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Unit {
    #[default]
    Day,
    Week,
    Month,
}

impl Unit {
    /// Its name in URLs and in SQL.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
        }
    }

    /// How many periods the statistics cover, with the present one.
    pub const fn periods(self) -> i32 {
        match self {
            Self::Day => 30,
            Self::Week => 26,
            Self::Month => 12,
        }
    }
}

/// The figures of the last periods. A series belongs to the period in which it first came.
#[derive(Debug, Serialize)]
pub struct Statistics {
    /// The length of each period.
    pub by: Unit,
    /// All periods together.
    pub total: Figures,
    /// Each period by its first day, empty ones included.
    pub periods: BTreeMap<NaiveDate, Figures>,
}

/// What became of some series.
#[derive(Debug, Default, Serialize)]
pub struct Figures {
    /// How many are reported.
    pub reported: i64,
    /// How many are declined, by reason.
    pub declined: BTreeMap<String, i64>,
    /// From a series' last image to its study's first report.
    pub turnaround: Option<Turnaround>,
    /// By label, over each study's last report.
    pub findings: BTreeMap<String, Rate>,
}

/// Percentiles by nearest rank, to within 2.5%.
#[derive(Debug, Clone, Copy, Serialize)]
#[allow(missing_docs)]
pub struct Turnaround {
    pub reports: i64,
    pub median_seconds: f64,
    pub p95_seconds: f64,
}

/// In how many reports a label was assessed, and in how many of those it was flagged.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[allow(missing_docs)]
pub struct Rate {
    pub assessed: i64,
    pub flagged: i64,
}

impl Figures {
    fn new<'a>(tallies: impl Iterator<Item = &'a Tally>) -> Self {
        let (mut figures, mut seconds) = (Self::default(), Vec::new());
        for Tally { measure, key, count, .. } in tallies {
            match (measure.as_str(), key.as_str()) {
                ("outcome", "reported") => figures.reported += count,
                ("outcome", _) => *figures.declined.entry(key.clone()).or_default() += count,
                ("turnaround", _) => seconds.extend(key.parse::<f64>().map(|it| (it, *count))),
                _ => {
                    let rate = figures.findings.entry(key.clone()).or_default();
                    rate.assessed += count;
                    rate.flagged += if measure == "flagged" { *count } else { 0 };
                }
            }
        }
        Self { turnaround: Turnaround::new(seconds), ..figures }
    }
}

impl Turnaround {
    fn new(mut histogram: Vec<(f64, i64)>) -> Option<Self> {
        histogram.sort_by(|a, b| a.0.total_cmp(&b.0));
        let reports: i64 = histogram.iter().map(|(_, count)| count).sum();
        let percentile = |percent: i64| {
            let mut seen = 0;
            histogram.iter().find_map(|&(seconds, count)| {
                seen += count;
                (100 * seen >= percent * reports).then_some(seconds)
            })
        };
        Some(Self { reports, median_seconds: percentile(50)?, p95_seconds: percentile(95)? })
    }
}

#[derive(sqlx::FromRow)]
struct Tally {
    start: NaiveDate,
    measure: String,
    key: String,
    count: i64,
}

impl Db {
    /// The figures of the present period and those before it.
    pub async fn statistics(&self, by: Unit) -> Result<Statistics> {
        let sql = "
            select (date_trunc($1, now() at time zone 'UTC') - back * ('1 ' || $1)::interval)::date
            from generate_series(0, $2 - 1) as back";
        let query = sqlx::query_scalar(sql).bind(by.name()).bind(by.periods());
        let starts: Vec<NaiveDate> = query.fetch_all(&self.pool).await?;
        let sql = "
            select date_trunc($1, day::timestamp)::date as start, measure, key, sum(count)::bigint as count
            from ctscribe.tallied where day >= $2
            group by 1, 2, 3 having sum(count) <> 0";
        let query = sqlx::query_as(sql).bind(by.name()).bind(starts.iter().min());
        let tallies: Vec<Tally> = query.fetch_all(&self.pool).await?;
        let period = |start| (start, Figures::new(tallies.iter().filter(|it| it.start == start)));
        let periods = starts.into_iter().map(period).collect();
        Ok(Statistics { by, total: Figures::new(tallies.iter()), periods })
    }

    /// How many series are reported, and how many are declined for each reason.
    pub async fn outcome_counts(&self) -> Result<Vec<(String, i64)>> {
        let sql = "select key, sum(count)::bigint from ctscribe.tallied where measure = 'outcome' group by 1";
        Ok(sqlx::query_as(sql).fetch_all(&self.pool).await?)
    }

    /// Adds the changes to the tallies, which keeps them quick to read. Any node may, at any time.
    pub async fn fold_tallies(&self) -> Result<()> {
        let sql = "
            with changes as (
                delete from ctscribe.tally_changes where ctid = any (array(
                    select ctid from ctscribe.tally_changes limit 100000 for update skip locked))
                returning *
            )
            insert into ctscribe.tallies
            select measure, day, key, sum(count) from changes group by 1, 2, 3 order by 1, 2, 3
            on conflict (day, measure, key) do update set count = tallies.count + excluded.count";
        sqlx::query(sql).execute(&self.pool).await?;
        Ok(())
    }
}
