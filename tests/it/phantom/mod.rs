//! Generated scans: their pixels, their files and their reports.

mod abnormalities;
mod cohort;
mod dicom;
mod reports;

use std::path::Path;
use std::process::{Command, Output};

/// Runs `ctscribe phantom`.
fn phantom_command(folder: &Path, args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ctscribe"));
    command.arg("phantom").arg(folder).args(args).output().unwrap()
}
