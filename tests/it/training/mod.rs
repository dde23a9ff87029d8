//! Training: the loop, the command, and the hub.

mod command;
mod fit;
