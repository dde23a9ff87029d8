//! Tests of reports.

mod charsets;
mod fixtures;
mod guard;
mod interop;
mod narrative;
mod objects;
mod views;
