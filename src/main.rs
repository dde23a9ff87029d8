//! The `ctscribe` command.

use std::process::ExitCode;

// Volumes and activations are large and short-lived. The system allocator hands each back to the
// kernel, and the next one pays for its page faults again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ctscribe::cli::main()
}
