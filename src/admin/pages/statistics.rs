//! Charts of outcomes, turnaround and positive rates, with their figures as tables.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Extension;
use axum::extract::Query;
use axum::response::IntoResponse;
use chrono::NaiveDate;
use itertools::Itertools;

use super::chart::{Axis, Chart, Column, Marks, TIME_STEPS};
use super::page;
use super::show::{Seconds, Share, Show, words};
use crate::admin::api::By;
use crate::admin::failure::Result;
use crate::admin::visit::Visit;
use crate::db::admin::{Figures, Rate, Statistics, Unit};

/// The charts of outcomes and of turnaround.
#[derive(Template)]
#[template(source = r#"{% include "src/admin/pages/summary.html" %}"#, ext = "html")]
pub struct Summary<'a>(pub &'a Statistics);

impl HtmlSafe for Summary<'_> {}

impl Summary<'_> {
    fn total(&self) -> &Figures {
        &self.0.total
    }

    fn outcomes(&self) -> Chart {
        let columns = columns(self.0, |it| {
            let title =
                format!("{} reported, {} declined", it.reported.shown(), declined(it).shown());
            Some((title, vec![it.reported as f64, declined(it) as f64]))
        });
        let highest = columns.iter().map(|it| it.values.iter().sum()).fold(0.0, f64::max);
        let axis = Axis::new(highest, 4.0, &[1.0], |count| (count as i64).shown());
        let description = format!("Reported and declined series by {}", self.0.by.name());
        Chart { description, marks: Marks::StackedBars, axis, columns }
    }

    fn turnaround(&self) -> Chart {
        let columns = columns(self.0, |figures| {
            let values = figures.turnaround.map(|it| vec![it.median_seconds, it.p95_seconds])?;
            Some((format!("median {}, 95% within {}", median(figures), p95(figures)), values))
        });
        let highest = columns.iter().flat_map(|it| &it.values).copied().fold(0.0, f64::max);
        let axis = Axis::new(highest, 4.0, TIME_STEPS, |seconds| Seconds(seconds).shown());
        let description =
            format!("Median and 95th percentile of turnaround by {}", self.0.by.name());
        Chart { description, marks: Marks::Lines, axis, columns }
    }
}

#[derive(Template)]
#[template(source = r#"{% include "src/admin/pages/statistics.html" %}"#, ext = "html")]
struct Charts<'a> {
    statistics: &'a Statistics,
}

impl Charts<'_> {
    /// The most often flagged label first. Each has its own scale, so that a rare one's drift shows.
    fn rates(&self) -> Vec<(&str, String, Chart)> {
        let Statistics { by, total, periods } = self.statistics;
        let highest = |label: &String| {
            let rates = periods.values().filter_map(|it| it.findings.get(label));
            100.0 * rates.map(share).fold(0.0, f64::max)
        };
        let labels = total.findings.iter().sorted_by(|a, b| share(b.1).total_cmp(&share(a.1)));
        let chart = |label: &String| Chart {
            description: format!("{label}: the share of reports that flag it, by {}", by.name()),
            marks: Marks::Lines,
            axis: Axis::new(highest(label), 2.0, &[1.0, 2.0, 5.0, 10.0, 25.0, 50.0], |it| {
                format!("{it}%")
            }),
            columns: columns(self.statistics, |figures| {
                figures.findings.get(label).map(|it| (rate(it), vec![100.0 * share(it)]))
            }),
        };
        labels.map(|(label, it)| (label.as_str(), rate(it), chart(label))).collect()
    }

    /// The most frequent first.
    fn reasons(&self) -> Vec<(&String, &i64)> {
        self.statistics.total.declined.iter().sorted_by_key(|(_, count)| -**count).collect()
    }
}

pub async fn show(
    visit: Extension<Visit>,
    Query(By { by }): Query<By>,
) -> Result<impl IntoResponse> {
    page(Some(&visit), "Statistics", Charts { statistics: &visit.statistics(by).await? })
}

/// `data` gives a period's title and values, if it has any.
fn columns(
    statistics: &Statistics,
    data: impl Fn(&Figures) -> Option<(String, Vec<f64>)>,
) -> Vec<Column> {
    let column = |(start, figures): (&NaiveDate, _)| {
        let (title, values) = data(figures).unwrap_or(("no reports".into(), Vec::new()));
        let format = if statistics.by == Unit::Month { "%b %Y" } else { "%-d %b" };
        Column { label: start.format(format).to_string(), title, values }
    };
    statistics.periods.iter().map(column).collect()
}

fn declined(figures: &Figures) -> i64 {
    figures.declined.values().sum()
}

fn median(figures: &Figures) -> String {
    figures.turnaround.map(|it| Seconds(it.median_seconds)).shown()
}

fn p95(figures: &Figures) -> String {
    figures.turnaround.map(|it| Seconds(it.p95_seconds)).shown()
}

fn share(rate: &Rate) -> f64 {
    rate.flagged as f64 / rate.assessed.max(1) as f64
}

fn rate(it: &Rate) -> String {
    format!("{} ({} of {})", Share(share(it)).shown(), it.flagged.shown(), it.assessed.shown())
}

fn percent(figures: &Figures, label: &str) -> String {
    figures.findings.get(label).map(|it| Share(share(it))).shown()
}
