//! The node as its users meet it: the real binary, a real Postgres, and peers on loopback.

mod commands;
mod completion;
mod crashes;
mod delivery;
mod impressions;
mod interop;
mod network;
mod operations;
pub mod pacs;
mod peers;
pub mod scanner;
pub mod server;

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Polls until there is a value. The deadline only turns a hang into a failure.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match probe() {
            Ok(value) => return value,
            Err(seen) if start.elapsed() > Duration::from_secs(90) => panic!("gave up at: {seen}"),
            Err(_) => sleep(Duration::from_millis(25)),
        }
    }
}
