//! The admin page's SQL. Its rows are what the pages show and, as they serialize, the JSON API.

mod accounts;
mod events;
mod passes;
mod search;
mod series;
mod statistics;

pub use self::accounts::{Account, User};
pub use self::events::{EventFilter, Logged};
pub use self::passes::Pass;
pub use self::search::{Exported, Filter, Listed, Standing};
pub use self::series::{Case, Delivered, Issued, Scored, ShownReport};
pub use self::statistics::{Figures, Rate, Statistics, Turnaround, Unit};

/// Some rows of a list, the newest first.
#[derive(Debug, serde::Serialize)]
pub struct Page<T> {
    /// The rows.
    pub items: Vec<T>,
    /// If more follow, the `before` that leads to them.
    pub next: Option<i64>,
}

impl<T> Page<T> {
    /// Takes up to one row more than `size`, which shows that more follow.
    fn new(mut items: Vec<T>, size: u16, id: fn(&T) -> i64) -> Self {
        let has_more = items.len() > size.into();
        items.truncate(size.into());
        Self { next: items.last().map(id).filter(|_| has_more), items }
    }
}
