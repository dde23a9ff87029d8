//! The Impressions of a table's rows.

use itertools::Itertools;
use rayon::prelude::*;

use super::writer::Attempt;
use super::{Case, Row, Writer, extract};
use crate::progress;
use crate::report::{Origin, Why};

/// Rows between one output and the next.
const ROWS_AT_ONCE: usize = 48;

/// One row's Impression.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Written {
    /// What the model read, or would read.
    pub prompt: String,
    /// The model's if it passed the guard, or else the extracted one. It is empty if the findings are.
    pub impression: String,
    /// Which of them it is, and why.
    pub origin: Origin,
    /// The sentence that the guard objected to.
    pub objection: Option<String>,
}

/// Hands each row's Impression to `each`, in order and as soon as its batch is done.
pub fn write_all(
    writer: Option<&Writer>,
    rows: &[Row],
    mut each: impl FnMut(&Row, Written) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let bar = progress::bar("Impressions", rows.len());
    for rows in rows.chunks(ROWS_AT_ONCE) {
        let cases = rows.iter().map(|row| {
            let name = row.case.radiologist.as_str();
            let radiologist = writer.map_or(name, |it| it.token_for_cell(name)).to_owned();
            Case { radiologist, ..row.case.clone() }
        });
        let cases = cases.collect_vec();
        let asked = cases.iter().filter(|it| !it.findings.is_empty()).collect_vec();
        let mut attempts = writer.map(|it| it.attempt(&asked)).transpose()?.into_iter().flatten();
        let attempts =
            cases.iter().map(|it| if it.findings.is_empty() { None } else { attempts.next() });
        let written: Vec<_> =
            attempts.collect_vec().into_par_iter().zip(&cases).map(settle).collect();
        bar.suspend(|| rows.iter().zip(written).try_for_each(|(row, written)| each(row, written)))?;
        bar.inc(rows.len() as u64);
    }
    Ok(())
}

fn settle((attempt, case): (Option<Attempt>, &Case)) -> Written {
    match attempt {
        Some(Attempt { prompt, origin, checked: Ok(impression) }) => {
            Written { prompt, impression, origin, objection: None }
        }
        Some(Attempt { prompt, origin, checked: Err(objection) }) => {
            let objection = Some(objection.sentence);
            Written { prompt, impression: extract(&case.findings), origin, objection }
        }
        None => {
            let (impression, why) = match case.findings.as_str() {
                "" => (String::new(), Why::NoFindings),
                findings => (extract(findings), Why::NoModel),
            };
            let origin = Origin { why, ..Origin::default() };
            Written { prompt: case.whole_prompt(), impression, origin, objection: None }
        }
    }
}
