//! The scores that readers gave to the generated texts.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::bootstrap::ratio;
use crate::table::{self, Column, Row, Table};

/// A table with both of these has a row for each score.
const READER_COLUMNS: &[&str] = &["reader", "rater", "reviewer", "physician", "radiologist"];
const SCORE_COLUMNS: &[&str] = &["score", "rating"];
/// How statistics programs and people write that there is no score.
const BLANKS: [&str; 6] = ["", "-", "na", "n/a", "#n/a", "nan"];
const EVERYONE: &str = "the readers' mean";

/// One reader's opinion of some texts.
#[derive(Debug, Clone, PartialEq)]
pub struct Reader {
    /// As the table has it.
    pub name: String,
    /// One for each text, where the reader gave one. Higher is better.
    pub scores: Vec<Option<f64>>,
}

/// A table of readers' scores, by the id of the text. Ids are compared as our tables write them.
#[derive(Debug, Default)]
pub struct Ratings(Vec<(String, HashMap<String, f64>)>);

impl Ratings {
    /// Reads a column for each reader, or a row for each score. Ids stand in a column with one of
    /// `id_names`. The readers are those `chosen`, or with none, all that gave a number.
    pub fn read(path: &Path, id_names: &[&str], chosen: &[String]) -> anyhow::Result<Self> {
        let table = Table::open(path, id_names)?;
        let id = table.column(id_names)?;
        let read = || {
            let mut readers = cells_by_reader(&table, id)?;
            if let Some(name) = chosen.iter().find(|name| readers.iter().all(|it| it.0 != *name)) {
                bail!("it has no reader named {name}");
            }
            readers.retain(|(name, column, rows)| match chosen {
                [] => rows.iter().any(|row| number(row.get(*column)).is_some()),
                _ => chosen.iter().any(|it| it == name),
            });
            ensure!(!readers.is_empty(), "it has no column of numbers beside the ids");
            ensure!(readers.iter().map(|it| it.0).all_unique(), "two readers have one name");
            let scores = readers.into_iter().map(|(name, column, rows)| {
                Ok((name.to_owned(), scores(&rows, id, column).context(format!("for {name}"))?))
            });
            scores.try_collect().map(Self)
        };
        read().with_context(|| format!("cannot read the scores in {}", path.display()))
    }

    /// Refuses scores that cannot be of the texts with these ids, and warns of those that are not.
    pub fn check(&self, ids: &[&str]) -> anyhow::Result<()> {
        let ids = ids.iter().map(|id| table::inert(id)).collect_vec();
        let is_scored = |id: &&String| self.0.iter().any(|it| it.1.contains_key(*id));
        ensure!(
            ids.iter().filter(is_scored).all_unique(),
            "two reports have one id, so a reader's score could be of either; give each its own"
        );
        let scored = self.0.iter().flat_map(|it| it.1.keys()).unique().count();
        let unknown = scored - ids.iter().filter(is_scored).count();
        ensure!(unknown < scored, "no reader's score has the id of a report");
        if unknown > 0 {
            tracing::warn!("{unknown} of {scored} ids in the readers' table are not evaluated");
        }
        Ok(())
    }

    /// Each reader's scores of the texts with these ids and, after several readers, their mean.
    pub fn of(&self, ids: &[&str]) -> Vec<Reader> {
        let reader = |(name, scores): &(String, HashMap<_, _>)| Reader {
            name: name.clone(),
            scores: ids.iter().map(|id| scores.get(&table::inert(id)).copied()).collect(),
        };
        let mut readers = self.0.iter().map(reader).collect_vec();
        if readers.len() > 1 {
            let mean = |at: usize| {
                let given = readers.iter().filter_map(|it| it.scores[at]).collect_vec();
                ratio(given.iter().sum(), given.len() as f64)
            };
            let scores = (0..ids.len()).map(mean).collect();
            readers.push(Reader { name: EVERYONE.into(), scores });
        }
        readers
    }
}

/// Each possible reader's name, with the column and the rows of their scores.
fn cells_by_reader(table: &Table, id: Column) -> anyhow::Result<Vec<(&str, Column, Vec<&Row>)>> {
    let rows = table.rows().iter();
    Ok(match table.find(READER_COLUMNS)?.zip(table.find(SCORE_COLUMNS)?) {
        Some((reader, score)) => {
            if let Some(row) = rows.clone().find(|row| row.get(reader).is_empty()) {
                bail!("line {} names no reader", row.line);
            }
            let groups =
                rows.into_group_map_by(|it| String::from_iter(table::folded(it.get(reader))));
            let groups = groups.into_values().sorted_by_key(|rows| rows[0].line);
            groups.map(|rows| (rows[0].get(reader), score, rows)).collect()
        }
        None => {
            // pandas and R write the rows' numbers under an empty name.
            let names = table.columns().map(|column| (table.header().get(column), column));
            let names = names.filter(|&(name, column)| column != id && !name.is_empty());
            names.map(|(name, column)| (name, column, rows.clone().collect())).collect()
        }
    })
}

fn scores(rows: &[&Row], id: Column, column: Column) -> anyhow::Result<HashMap<String, f64>> {
    let mut scores = HashMap::new();
    for row in rows.iter().filter(|row| !BLANKS.contains(&&*row.get(column).to_lowercase())) {
        let line = row.line;
        let score = number(row.get(column)).with_context(|| {
            format!("line {line} has a score that is no number; empty the cell")
        })?;
        let earlier = scores.insert(table::inert(row.get(id)), score);
        ensure!(earlier.is_none(), "line {line} scores a report for the second time");
    }
    Ok(scores)
}

/// Scores are small, so a comma can only be a decimal one.
fn number(cell: &str) -> Option<f64> {
    cell.replace(',', ".").replace('−', "-").parse().ok().filter(|it: &f64| it.is_finite())
}
