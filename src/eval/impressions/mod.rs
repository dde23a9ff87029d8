//! How close generated Impressions are to the radiologists' own.

mod files;
mod given;
mod results;
mod views;

pub use self::given::Given;
pub use self::results::{Guard, Pair, Results, Trial};
