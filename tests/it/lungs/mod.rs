//! Tests of finding and measuring the lungs, and of the phantom that they are proved on.

mod coverage;
mod finding;
mod measuring;
mod phantom;
mod properties;
mod scene;
