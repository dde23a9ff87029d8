//! Tests of lungs.
