//! Tests of reports.

mod charsets;
pub mod fixtures;
mod guard;
mod interop;
mod narrative;
mod objects;
mod views;
