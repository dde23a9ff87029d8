//! `ctscribe phantom`.

use std::path::PathBuf;

use anyhow::Context;
use clap::builder::RangedU64ValueParser;

use crate::phantom::Phantom;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write to; files in it are never replaced
    out_dir: PathBuf,
    /// Slices through the chest; with fewer than 58 they are over 5 mm apart
    #[arg(long, value_name = "N", default_value_t = Phantom::default().slices)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=10_000))]
    slices: usize,
    /// Rows and columns of each slice
    #[arg(long, value_name = "N", default_value_t = Phantom::default().size)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(16..=2048))]
    size: usize,
    /// Chooses the patient, the anatomy and the noise
    #[arg(long, value_name = "N", default_value_t = Phantom::default().seed)]
    seed: u64,
}

pub fn run(Args { out_dir, slices, size, seed }: Args) -> anyhow::Result<()> {
    let phantom = Phantom { seed, slices, size, ..Phantom::default() };
    phantom
        .write(&out_dir)
        .with_context(|| format!("cannot write the phantom to {}", out_dir.display()))?;
    println!("Wrote {slices} slices of {size} x {size} to {}", out_dir.display());
    Ok(())
}
