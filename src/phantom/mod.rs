//! Generated chest scans.
