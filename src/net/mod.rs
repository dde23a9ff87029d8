//! TCP as DICOM and HTTP both need it, for peers that may be slow, silent or many.

mod accept;
mod pace;
mod socket;

use std::time::Duration;

pub use self::accept::{Seat, accept};
pub use self::pace::{Pace, Stalled};
pub use self::socket::{Stream, plain};

/// How long a peer has to connect, shake hands and say what it wants: DICOM's ARTIM timer.
pub const OPENING_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a request that is under way may still take once the node stops.
pub const STOP_GRACE: Duration = Duration::from_secs(5);
