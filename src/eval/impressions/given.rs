//! Impressions that were generated beforehand, by ctscribe or by anything else.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde_json::Value;

use crate::impression::Row;
use crate::labeller::IMPRESSION_COLUMNS;
use crate::table::{self, Table};

/// The names of a column of generated Impressions.
const GENERATED: &[&str] =
    &["generated", "generated_impression", "AI_impression", "prediction", "candidate"];

/// The generated Impression of each row of a table of reports, where there is one.
#[derive(Debug)]
pub struct Given {
    /// The column or field that they were in.
    pub column: String,
    /// In the order of the rows.
    pub texts: Vec<Option<String>>,
}

/// A file's ids if it has any, the name of its column of texts, and those.
type Entries = (Option<Vec<String>>, String, Vec<String>);

impl Given {
    /// From a column of the reports' own table: the one `named`, or one with a usual name.
    pub fn in_column(table: &Table, named: Option<&str>) -> anyhow::Result<Option<Self>> {
        let column = match named {
            Some(name) => Some(table.column(&[name])?),
            None => table.find(GENERATED)?,
        };
        Ok(column.map(|column| Self {
            column: table.header().get(column).into(),
            texts: table.rows().iter().map(|row| Some(row.get(column).into())).collect(),
        }))
    }

    /// From another table, or from lines of JSON. They are matched with the rows by id, and in
    /// their order where an id recurs or the file has none.
    pub fn in_file(path: &Path, named: Option<&str>, rows: &[Row]) -> anyhow::Result<Self> {
        // With no model, `ctscribe impression` leaves `generated` empty.
        let names = named.map_or_else(|| [GENERATED, IMPRESSION_COLUMNS].concat(), |it| vec![it]);
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let (ids, column, texts) = if text.trim_start().starts_with('{') {
            from_json(&text, &names).with_context(|| format!("cannot read {}", path.display()))?
        } else {
            from_table(path, &names)?
        };
        let (count, path) = (texts.len(), path.display());
        let Some(ids) = ids else {
            let reports = rows.len();
            ensure!(
                count == reports,
                "{path} has {count} Impressions for {reports} reports; give it a column named id"
            );
            return Ok(Self { column, texts: texts.into_iter().map(Some).collect() });
        };

        let mut by_id = HashMap::<_, VecDeque<_>>::new();
        for (id, text) in ids.iter().zip(texts) {
            by_id.entry(table::inert(id)).or_default().push_back(text);
        }
        let keys = rows.iter().map(|row| table::inert(&row.id)).collect_vec();
        let reports_with = keys.iter().counts();
        for (row, key) in rows.iter().zip(&keys) {
            ensure!(
                by_id.get(key).is_none_or(|it| it.len() == reports_with[key]),
                "the id of the report at line {} is not as often in {path} as among the reports",
                row.line
            );
        }
        let texts = keys.iter().map(|key| by_id.get_mut(key)?.pop_front()).collect_vec();
        let unknown = count - texts.iter().flatten().count();
        ensure!(unknown < count, "no Impression in {path} has the id of a report");
        if unknown > 0 {
            tracing::warn!("{unknown} of the {count} Impressions in {path} are of no report");
        }
        Ok(Self { column, texts })
    }
}

fn from_table(path: &Path, names: &[&str]) -> anyhow::Result<Entries> {
    let table = Table::open(path, names)?;
    let cells = |column| table.rows().iter().map(move |row| row.get(column).to_owned());
    let columns: Vec<_> = names.iter().map(|it| table.find(&[it])).flatten_ok().try_collect()?;
    let is_used = |&column: &_| cells(column).any(|it| !it.is_empty());
    let column = columns.iter().copied().find_or_first(is_used).expect("it was opened by one");
    let first = Some(table.first_column()).filter(|it| !columns.contains(it));
    let ids = table.find(&["id"])?.or(first).map(|id| cells(id).collect());
    Ok((ids, table.header().get(column).into(), cells(column).collect()))
}

fn from_json(text: &str, names: &[&str]) -> anyhow::Result<Entries> {
    let objects: Vec<Value> = serde_json::Deserializer::from_str(text).into_iter().try_collect()?;
    let name = names.iter().find(|&&name| objects.iter().any(|it| it[name].is_string()));
    let name = *name.with_context(|| format!("no line has a text named {}", names.join(" or ")))?;
    let id = |object: &Value| match &object["id"] {
        Value::Null => None,
        Value::String(id) => Some(id.clone()),
        id => Some(id.to_string()),
    };
    let ids = objects.iter().filter_map(id).collect_vec();
    ensure!([0, objects.len()].contains(&ids.len()), "some lines have an id and some have none");
    let texts = objects.iter().map(|it| it[name].as_str().unwrap_or_default().into()).collect();
    Ok((Some(ids).filter(|it| !it.is_empty()), name.into(), texts))
}
