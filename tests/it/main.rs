//! The integration tests, as one binary.

mod evaluation;
mod imaging;
mod lungs;
mod model;
mod node;
mod reports;
