//! The formats of DICOMweb's Store transaction, STOW-RS (PS3.18 10.5), for both directions.

mod credentials;
pub mod multipart;
mod receipt;

pub use self::credentials::Credentials;
pub use self::receipt::{JSON, Receipt, XML, status_in};
