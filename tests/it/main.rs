//! The integration tests, as one binary.

mod imaging;
mod lungs;
mod model;
mod node;
mod reports;
