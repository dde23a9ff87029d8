//! How well a model does on a data set.

mod ranking;

pub use self::ranking::{auroc, best_threshold};
