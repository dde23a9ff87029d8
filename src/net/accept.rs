//! Accepting connections, with a bound on those that have not shown a right to stay.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use itertools::Itertools;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::warn;

/// Three ports of these, and the associations, fit in the usual limit of 1,024 open files.
const SEATS: usize = 192;

/// Each seated connection's address, and what closes it, from the oldest.
type Seats = Arc<Mutex<BTreeMap<u64, (IpAddr, CancellationToken)>>>;

/// A connection that holds this can be closed to make room. One that has dropped it cannot.
#[derive(Debug)]
pub struct Seat {
    seats: Seats,
    number: u64,
}

impl Seat {
    /// If all are taken, the address that has the most loses its oldest. So a flood of connections
    /// displaces itself, and nobody else.
    fn take(seats: &Seats, number: u64, address: IpAddr, close: CancellationToken) -> Self {
        let mut taken = seats.lock().expect("no holder panics");
        if taken.len() >= SEATS {
            let counts = taken.values().counts_by(|(address, _)| *address);
            let loser = taken.iter().min_by_key(|(_, (address, _))| Reverse(counts[address]));
            if let Some((_, close)) = loser.map(|it| *it.0).and_then(|it| taken.remove(&it)) {
                close.cancel();
            }
        }
        taken.insert(number, (address, close));
        Self { seats: seats.clone(), number }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.lock().expect("no holder panics").remove(&self.number);
    }
}

/// Attends to each connection in a task of its own, until `stop` and the end of those tasks.
pub async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    stop: &CancellationToken,
    attend: impl Fn(TcpStream, SocketAddr, Seat) -> F,
) {
    let (seats, connections) = (Seats::default(), TaskTracker::new());
    for number in 0.. {
        match stop.run_until_cancelled(listener.accept()).await {
            Some(Ok((stream, from))) => {
                let from = SocketAddr::new(from.ip().to_canonical(), from.port());
                let close = CancellationToken::new();
                let seat = Seat::take(&seats, number, from.ip(), close.clone());
                connections.spawn(close.run_until_cancelled_owned(attend(stream, from, seat)));
            }
            Some(Err(error)) => {
                warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            None => break,
        }
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}
