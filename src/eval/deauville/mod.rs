//! Deauville scores, which grade a lymphoma's uptake on PET from 1 to 5.

mod agreement;
mod reading;
mod terms;

pub use self::agreement::Agreement;
pub use self::reading::score;
