//! The Impression of a report: written by a model in a radiologist's style, or listed from the findings.

mod case;
mod extract;
mod guard;
mod items;
mod passage;
mod rows;
mod tokens;

pub use self::case::Case;
pub use self::extract::extract;
pub use self::guard::{Fault, Objection, check};
pub use self::items::{items, numbered};
pub use self::rows::{Row, read_table};
pub use self::tokens::Tokens;
