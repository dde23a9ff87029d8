//! The Impression of a report: written by a model in a radiologist's style, or listed from the findings.

mod batch;
mod case;
mod extract;
mod guard;
mod items;
mod passage;
mod rows;
mod settings;
mod tokens;
mod writer;

pub use self::batch::{Written, write_all};
pub use self::case::Case;
pub use self::extract::extract;
pub use self::guard::{Objection, check};
pub use self::items::{items, numbered};
pub use self::rows::{Row, read_table, write_table};
pub use self::settings::{Flags, Settings};
pub use self::tokens::Tokens;
pub use self::writer::Writer;
pub use crate::report::Fault;
