//! The results for people: on a terminal, and as one HTML page that needs no other file.

use std::fmt;

use askama::Template;

use super::{Results, Trial};
use crate::dataset::Unusable;
use crate::eval::bootstrap::RESAMPLES;
use crate::model::Share;

#[derive(Template)]
#[template(source = r#"{% extends "src/eval/impressions/page.html" %}"#, ext = "html")]
struct Page<'a> {
    results: &'a Results,
    left_out: &'a [Unusable],
    resamples: usize,
}

impl Results {
    /// One HTML page that needs no other file, and holds no report's text.
    pub fn page(&self, left_out: &[Unusable]) -> String {
        Page { results: self, left_out, resamples: RESAMPLES }.to_string()
    }

    fn heading(&self) -> String {
        let Self { trial: Trial { data, source, left_out, .. }, reports, patients, .. } = self;
        let guarded = if self.trial.guarded { ", after the guard" } else { "" };
        let as_written = if self.trial.as_written { ", as written" } else { "" };
        format!(
            "Impressions from {source}{guarded}{as_written}, against those of {data}: \
             {reports} reports, {patients} patients, {left_out} left out"
        )
    }
}

impl fmt::Display for Results {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.heading())?;
        self.cautions.iter().try_for_each(|caution| writeln!(out, "{caution}"))?;
        writeln!(out, "\n{}", self.summary)?;
        for (name, Share { count, of, rate, .. }) in self.guard.named() {
            writeln!(out, "  {name:36}{rate:<#26}{count} of {of}")?;
        }
        for (fault, count) in &self.guard.faults {
            writeln!(out, "  Refused {count} of the generated: {fault}")?;
        }
        let Some(deauville) = &self.deauville else { return Ok(()) };
        writeln!(
            out,
            "\n  Deauville scores: {} reports with both, {} with only the reference's, {} with only \
             a generated one",
            deauville.accuracy.of, deauville.missing, deauville.unasked
        )?;
        deauville.named().iter().try_for_each(|(name, it)| writeln!(out, "  {name:36}{it:#}"))
    }
}
