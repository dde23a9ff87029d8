//! A timeout that a trickle of bytes does not renew.

use std::time::Duration;

use tokio::time::{Instant, timeout};

/// This much of a message earns a peer its time anew.
const STRIDE_BYTES: usize = 64 << 10;

/// The peer was silent, or sent too little.
#[derive(Debug, thiserror::Error)]
#[error("the peer did not go on within {} s", .0.as_secs())]
pub struct Stalled(pub Duration);

/// How long a peer has been waited for. The time that our own side takes does not count.
#[derive(Debug)]
pub struct Pace {
    timeout: Duration,
    waited: Duration,
    bytes: usize,
}

impl Pace {
    /// The peer has `timeout` for each stride.
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, waited: Duration::ZERO, bytes: 0 }
    }

    /// Waits for as long as the peer has left. Whoever waits on after that starts anew.
    pub async fn wait<T>(&mut self, read: impl Future<Output = T>) -> Result<T, Stalled> {
        let start = Instant::now();
        let Ok(read) = timeout(self.timeout.saturating_sub(self.waited), read).await else {
            self.renew();
            return Err(Stalled(self.timeout));
        };
        self.waited += start.elapsed();
        Ok(read)
    }

    /// Counts bytes that have come.
    pub fn advance(&mut self, bytes: usize) {
        self.bytes += bytes;
        if self.bytes >= STRIDE_BYTES {
            self.renew();
        }
    }

    /// Gives the peer its whole time again.
    pub fn renew(&mut self) {
        *self = Self::new(self.timeout);
    }
}
