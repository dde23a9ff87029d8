//! How well a model does. `docs/evaluation.md` defines each figure.
//!
//! On scans, `run` makes a `Case` of each, `Results` measures them, and `files` writes that down.
//! `impressions` does the same for a table of reports. Both take the text metrics of `metrics` and
//! `scorers`, whose means and correlations with `readers` are a `Summary`.

mod bootstrap;
mod case;
mod curves;
pub mod deauville;
mod detection;
mod files;
pub mod impressions;
mod language;
mod metrics;
mod page;
mod ranking;
mod readers;
mod results;
mod run;
mod scorers;
mod sentences;
mod spearman;
mod summary;

pub use self::case::Case;
pub use self::curves::{Bin, Curves};
pub use self::files::write;
pub use self::language::rouge::rouge_l;
pub use self::metrics::{Family, Metric, Texts};
pub use self::ranking::{auroc, best_threshold};
pub use self::readers::{Ratings, Reader};
pub use self::results::Results;
pub use self::run::run;
pub use self::scorers::{ScorerChoice, Scorers, short_name};
pub use self::summary::{Figure, Summary};
