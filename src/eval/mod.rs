//! How well a model does on a data set. `docs/evaluation.md` defines each figure.
//!
//! `run` makes a `Case` of each scan, `Results` measures them, and `files` writes that down.

mod bootstrap;
mod case;
mod curves;
mod detection;
mod files;
mod language;
mod page;
mod ranking;
mod results;
mod run;
mod sentences;

pub use self::case::Case;
pub use self::curves::{Bin, Curves};
pub use self::files::write;
pub use self::language::rouge_l;
pub use self::ranking::{auroc, best_threshold};
pub use self::results::Results;
pub use self::run::run;
