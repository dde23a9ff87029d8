//! A search as it was typed, and the filter that it means.

use std::ops::Range;

use chrono::{Local, NaiveDate};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, Result};
use crate::dates;
use crate::db::admin::{Filter, Standing};

/// No ID that the database keeps is longer.
const MAX_CHARS: usize = 256;

/// The standings that are not reasons, each with its name.
pub const STANDINGS: [(Standing, &str); 5] = [
    (Standing::InProgress, "in-progress"),
    (Standing::Reported, "reported"),
    (Standing::Declined, "declined"),
    (Standing::DeliveryPending, "delivery-pending"),
    (Standing::DeliveryFailed, "delivery-failed"),
];

/// The fields of the search form and of the API. A form's field that is empty is not set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Terms {
    pub text: String,
    pub accession: Option<String>,
    pub patient_id: Option<String>,
    pub from: String,
    pub to: String,
    pub status: String,
}

impl Terms {
    /// Refuses what cannot be meant, such as a range that ends before it starts.
    pub fn filter(&self) -> Result<Filter> {
        for (name, value) in self.fields() {
            if value.chars().count() > MAX_CHARS || value.contains('\0') {
                let message = format!("`{name}` takes at most {MAX_CHARS} characters of text.");
                return Err(Failure::bad_request(message));
            }
        }
        let from = days("from", &self.from)?.map(|it| dates::start_of(it.start));
        let until = days("to", &self.to)?.map(|it| dates::start_of(it.end));
        if from.zip(until).is_some_and(|(from, until)| from >= until) {
            return Err(Failure::bad_request("The first day is after the last."));
        }
        let times = |days: Range<_>| dates::start_of(days.start)..dates::start_of(days.end);
        // A script whose variable is empty must not get everyone's series.
        let named = |text: &str| id(text).ok_or(Failure::bad_request("An ID is empty."));
        Ok(Filter {
            any_id: id(&self.text),
            or_received: self.days_in_text().into_iter().map(times).collect(),
            accession: self.accession.as_deref().map(named).transpose()?,
            patient_id: self.patient_id.as_deref().map(named).transpose()?,
            from,
            until,
            standing: id(&self.status).as_deref().map(standing).transpose()?,
        })
    }

    /// The days that the text could mean, besides an ID.
    pub fn days_in_text(&self) -> Vec<Range<NaiveDate>> {
        dates::readings(&self.text, Local::now().date_naive())
    }

    /// For the audit.
    pub fn describe(&self) -> String {
        let set = self.fields().into_iter().filter(|(_, value)| !value.is_empty());
        let set = set.map(|(name, value)| format!("{name} {value:?}")).join(", ");
        if set.is_empty() { "all series".into() } else { set }
    }

    fn fields(&self) -> [(&'static str, &str); 6] {
        [
            ("text", &self.text),
            ("accession", self.accession.as_deref().unwrap_or_default()),
            ("patient_id", self.patient_id.as_deref().unwrap_or_default()),
            ("from", &self.from),
            ("to", &self.to),
            ("status", &self.status),
        ]
    }
}

/// Text that is pasted often brings spaces, some of them invisible.
fn id(text: &str) -> Option<String> {
    let is_gap = |it: char| {
        it.is_whitespace()
            || matches!(it, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{feff}')
    };
    Some(text.replace(is_gap, "")).filter(|it| !it.is_empty())
}

fn days(field: &str, text: &str) -> Result<Option<Range<NaiveDate>>> {
    let fault = match dates::readings(text, Local::now().date_naive()).into_iter().at_most_one() {
        Ok(days) if days.is_some() || text.trim().is_empty() => return Ok(days),
        Ok(_) => "is no date",
        Err(_) => "could be two dates",
    };
    Err(Failure::bad_request(format!("`{field}` {fault}. Write it as in 2026-03-31.")))
}

fn standing(name: &str) -> Result<Standing> {
    let name = name.to_lowercase();
    let named = STANDINGS.iter().find(|it| it.1 == name).map(|it| it.0);
    let reason = || serde_json::from_value(name.as_str().into()).map(Standing::DeclinedAs).ok();
    named.or_else(reason).ok_or_else(|| {
        let names = STANDINGS.iter().map(|it| it.1).join(", ");
        Failure::bad_request(format!("`status` is one of {names}, or a reason such as not-chest."))
    })
}
