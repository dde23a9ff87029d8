//! Tests of finding and measuring the lungs.

mod coverage;
mod finding;
mod measuring;
mod properties;
mod scene;
