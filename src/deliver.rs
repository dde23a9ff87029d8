//! Sends one object to one destination.
