//! The Impression of a report: written by a model in a radiologist's style, or listed from the findings.

mod case;
mod items;
mod rows;
mod tokens;

pub use self::case::Case;
pub use self::items::{items, numbered};
pub use self::rows::{Row, read_table};
pub use self::tokens::Tokens;
