//! The values that both layouts keep in cells. No message quotes a cell.

use anyhow::{Context, bail};

use crate::label::Label;
use crate::table::{Column, Row, Table};

/// The 18 columns of labels.
pub struct LabelColumns(Vec<Column>);

impl LabelColumns {
    /// All of them must be there.
    pub fn new(table: &Table) -> anyhow::Result<Self> {
        let columns = Label::ALL.iter().map(|label| table.column(&[label.name()]));
        Ok(Self(columns.collect::<Result<_, _>>()?))
    }

    /// All of them must be there, or none.
    pub fn find(table: &Table) -> anyhow::Result<Option<Self>> {
        for label in Label::ALL {
            if table.find(&[label.name()])?.is_some() {
                return Self::new(table).map(Some).context("give all 18 labels a column, or none");
            }
        }
        Ok(None)
    }

    /// `None` if all 18 cells are empty.
    pub fn read(&self, row: &Row) -> anyhow::Result<Option<[bool; 18]>> {
        if self.0.iter().all(|&column| row.get(column).is_empty()) {
            return Ok(None);
        }
        let mut labels = [false; 18];
        for (label, &column) in Label::ALL.into_iter().zip(&self.0) {
            labels[label as usize] = flag(row.get(column), label.name())?;
        }
        Ok(Some(labels))
    }
}

pub fn flag(cell: &str, column: &str) -> anyhow::Result<bool> {
    match (cell.to_lowercase().as_str(), number(cell)) {
        ("true" | "yes" | "y", _) | (_, Some(1.0)) => Ok(true),
        ("false" | "no" | "n", _) | (_, Some(0.0)) => Ok(false),
        _ => bail!("{column} is neither 0 nor 1"),
    }
}

/// No number in these tables has thousands, so a comma is a decimal one.
pub fn number(cell: &str) -> Option<f64> {
    cell.trim().replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}

/// A list in brackets, as Python prints it.
pub fn numbers<const N: usize>(cell: &str) -> Option<[f64; N]> {
    let items = cell.trim_matches(['[', ']']).split(',');
    let items = items.map(|item| number(item.trim().trim_matches(['\'', '"'])));
    items.collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// Years, as a number or as DICOM writes them: `036Y`. Zero is an anonymiser's "unknown".
pub fn age_years(cell: &str) -> Option<f64> {
    number(cell.trim_end_matches(['Y', 'y'])).filter(|&years| years > 0.0)
}
