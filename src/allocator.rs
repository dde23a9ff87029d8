//! The one setting of mimalloc that a command changes.

#![expect(unsafe_code, reason = "its crate does not name the option")]

use std::ffi::{c_int, c_long};

use mimalloc as _;

/// `mi_option_purge_delay`, in milliseconds.
const PURGE_DELAY: c_int = 15;

// SAFETY: these are the signatures in mimalloc.h, and both take any option and value.
unsafe extern "C" {
    safe fn mi_option_set_default(option: c_int, value: c_long);
    #[cfg(test)]
    safe fn mi_option_get(option: c_int) -> c_long;
}

/// Keeps freed memory for half a minute, and not for a second. Each step of training needs what
/// the last one freed, and would spend a quarter of its time having the kernel clear it again.
pub fn keep_freed_memory() {
    mi_option_set_default(PURGE_DELAY, 30_000);
}

#[test]
fn the_option_is_the_one_whose_default_is_a_second() {
    assert_eq!(mi_option_get(PURGE_DELAY), 1000);
    keep_freed_memory();
    assert_eq!(mi_option_get(PURGE_DELAY), 30_000);
}
