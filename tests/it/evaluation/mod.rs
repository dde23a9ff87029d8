//! The metrics, and `ctscribe evaluate`.

mod ranking;
