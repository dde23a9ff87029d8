//! Users' CSV tables, as spreadsheets save them. Errors name lines and never quote a cell.

use std::path::{Path, PathBuf};
use std::{fs, io};

use encoding_rs::{UTF_8, WINDOWS_1252};
use itertools::Itertools;

/// The names that a table may give to the column that says whose each row is.
pub const PATIENT_COLUMNS: &[&str] = &["patient", "patient_id", "mrn"];

const DELIMITERS: [u8; 4] = *b",;\t|";
/// A spreadsheet that expects another separator starts new cells at these.
const CELL_ENDS: [char; 3] = [';', '\t', '\n'];
/// How many rows may stand above the header.
const MAX_TITLE_ROWS: usize = 20;

/// Why a file is no usable table.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {fault}", path.display())]
pub struct Error {
    path: PathBuf,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Csv(#[from] csv::Error),
    #[error("it is not CSV text; save it as \"CSV UTF-8\"")]
    NotText,
    #[error("it has no column named {0}")]
    NoColumn(String),
    #[error("two columns are named {0}; rename one")]
    TwoColumns(String),
    #[error("a quote in the row at line {0} is not closed; write a quote inside a cell twice")]
    OpenQuote(usize),
    #[error(
        "the row at line {line} has {found} cells and the header has {expected}; \
         put quotes around a cell that holds a separator or a line break"
    )]
    Ragged { line: usize, found: usize, expected: usize },
}

/// A place in every row of one table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Column(usize);

/// One row that is not empty.
#[derive(Debug)]
pub struct Row {
    /// The line of the file that it starts on, from 1.
    pub line: usize,
    cells: csv::StringRecord,
}

impl Row {
    /// A cell, without the spaces around it.
    pub fn get(&self, column: Column) -> &str {
        self.cells.get(column.0).unwrap_or_default().trim()
    }

    /// How many cells it has, up to the last that is not empty.
    fn width(&self) -> usize {
        (0..self.cells.len()).rfind(|&at| !self.get(Column(at)).is_empty()).map_or(0, |at| at + 1)
    }

    fn columns_named(&self, name: &str) -> impl Iterator<Item = Column> {
        (0..self.cells.len()).map(Column).filter(move |&it| folded(self.get(it)).eq(folded(name)))
    }
}

/// Names match whatever their case, spaces and punctuation.
pub(crate) fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// A header and its rows.
#[derive(Debug)]
pub struct Table {
    path: PathBuf,
    header: Row,
    rows: Vec<Row>,
}

impl Table {
    /// Reads a table that has a column with one of `names`. That column tells the header from
    /// titles above it, and shows which separator the file uses.
    pub fn open(path: &Path, names: &[&str]) -> Result<Self, Error> {
        let (header, rows) =
            read(path, names).map_err(|fault| Error { path: path.to_owned(), fault })?;
        Ok(Self { path: path.to_owned(), header, rows })
    }

    /// The column with the first of `names` that the table has, if it has any.
    pub fn find(&self, names: &[&str]) -> Result<Option<Column>, Error> {
        let found = names.iter().map(|name| {
            let columns = self.header.columns_named(name).at_most_one();
            columns.map_err(|_| self.error(Fault::TwoColumns((*name).to_owned())))
        });
        found.flatten_ok().next().transpose()
    }

    /// As [`Self::find`], for a column that must be there.
    pub fn column(&self, names: &[&str]) -> Result<Column, Error> {
        self.find(names)?.ok_or_else(|| self.error(no_column(names)))
    }

    /// The leftmost column that holds anything.
    pub fn first_column(&self) -> Column {
        let is_used = |&it: &Column| {
            self.rows.iter().chain([&self.header]).any(|row| !row.get(it).is_empty())
        };
        (0..self.header.width()).map(Column).find(is_used).unwrap_or(Column(0))
    }

    /// Every column, from the left.
    pub fn columns(&self) -> impl Iterator<Item = Column> {
        (0..self.header.width()).map(Column)
    }

    /// The names of the columns, as the file spells them.
    pub fn header(&self) -> &Row {
        &self.header
    }

    /// The rows below the header.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    fn error(&self, fault: Fault) -> Error {
        Error { path: self.path.clone(), fault }
    }
}

fn no_column(names: &[&str]) -> Fault {
    Fault::NoColumn(names.join(" or "))
}

fn read(path: &Path, names: &[&str]) -> Result<(Row, Vec<Row>), Fault> {
    let bytes = fs::read(path)?;
    // A byte order mark overrides either.
    let encoding = if str::from_utf8(&bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    let text = encoding.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    if text.contains('\0') {
        return Err(Fault::NotText);
    }
    // A title can be a column's name too, so the widest such row is the header.
    let headers = DELIMITERS.into_iter().flat_map(|delimiter| {
        let top = rows(&text, delimiter).take(MAX_TITLE_ROWS + 1).flatten();
        top.filter_map(move |row| {
            let key = names.iter().find_map(|name| row.columns_named(name).next())?;
            Some((delimiter, row, key))
        })
    });
    let headers = headers.max_set_by_key(|(_, header, _)| header.width());
    // The header of a single column shows no separator: any that fits all rows will do.
    let tables = headers.into_iter().unique_by(|it| it.0).map(|(delimiter, header, key)| {
        let below = rows(&text, delimiter)
            .skip_while(|it| it.as_ref().is_ok_and(|it| it.line <= header.line));
        let checked = below.filter_ok(|row| row.cells != header.cells).map(|row| {
            let row = row?;
            let (found, expected) = (row.cells.len(), header.cells.len());
            if row.width() > expected || found <= key.0 {
                return Err(Fault::Ragged { line: row.line, found, expected });
            }
            Ok(row)
        });
        let rows = checked.try_collect()?;
        Ok((header, rows))
    });
    tables.find_or_first(Result::is_ok).unwrap_or_else(|| Err(no_column(names)))
}

/// The rows that are not empty.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Row, Fault>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    let rows = builder.from_reader(text.as_bytes()).into_records().map(|cells| {
        let cells = cells?;
        let start = cells.position().expect("the reader gives each record its position");
        let rest = &text[start.byte() as usize..];
        let raw = rest.trim_start_matches('\n');
        let line = start.line() as usize + rest.len() - raw.len();
        // The reader lets an open quote swallow the rows below. A cell that rightly spans lines
        // stands in the file between quotes.
        let mut long_cells = cells.iter().filter(|cell| cell.contains('\n'));
        if !long_cells.all(|cell| raw.contains(&format!("\"{}\"", cell.replace('"', "\"\"")))) {
            return Err(Fault::OpenQuote(line));
        }
        Ok(Row { line, cells })
    });
    rows.filter_ok(|row| row.width() > 0)
}

/// Makes a user's text safe to write as a cell: an apostrophe goes before whatever a spreadsheet
/// would run as a formula. A sign before digits alone, as in the ID `-12`, runs nothing.
pub fn inert(text: &str) -> String {
    let parts = text.split_inclusive(CELL_ENDS);
    parts.flat_map(|part| [if is_formula(part) { "'" } else { "" }, part]).collect()
}

/// Takes out the apostrophes that [`inert`] puts in.
pub fn from_inert(text: &str) -> String {
    let parts = text.split_inclusive(CELL_ENDS);
    parts.map(|part| part.strip_prefix('\'').filter(|it| is_formula(it)).unwrap_or(part)).collect()
}

fn is_formula(part: &str) -> bool {
    match part.trim_start().split_at_checked(1) {
        Some(("=" | "@", _)) => true,
        Some(("+" | "-", rest)) => !rest.chars().all(|it| it.is_ascii_digit() || it == '.'),
        _ => false,
    }
}
