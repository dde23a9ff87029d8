//! How many associations may be open at once, and how many of them from one address.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use itertools::Itertools;

use super::Sender;
use crate::dimse::Refusal;

#[derive(Debug)]
pub struct Places {
    all: usize,
    share: usize,
    taken: Arc<Mutex<Vec<IpAddr>>>,
}

/// One place, until it is dropped.
#[derive(Debug)]
pub struct Place {
    address: IpAddr,
    taken: Arc<Mutex<Vec<IpAddr>>>,
}

impl Places {
    /// If more than one address may connect, each leaves a quarter of the places to the others.
    pub fn new(all: usize, senders: &[Sender]) -> Self {
        let mut ends = senders.iter().flat_map(|it| [it.address.network(), it.address.broadcast()]);
        let share = if ends.all_equal() { all } else { all - all / 4 };
        Self { all, share, taken: Arc::default() }
    }

    pub fn take(&self, address: IpAddr) -> Result<Place, Refusal> {
        let mut taken = self.taken.lock().expect("no holder panics");
        if taken.len() >= self.all {
            return Err(Refusal::Busy);
        }
        if taken.iter().filter(|holder| **holder == address).count() >= self.share {
            return Err(Refusal::OverShare);
        }
        taken.push(address);
        Ok(Place { address, taken: self.taken.clone() })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut taken = self.taken.lock().expect("no holder panics");
        if let Some(index) = taken.iter().position(|holder| *holder == self.address) {
            taken.swap_remove(index);
        }
    }
}
