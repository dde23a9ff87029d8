//! `ctscribe model`.

use std::io::{self, Write};
use std::path::PathBuf;

use itertools::Itertools;

use crate::model::{self, Bundle, Manifest, Positions};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a bundle from another program's files
    #[command(subcommand)]
    Import(Import),
    /// Check a bundle's files, and print what it holds
    Show {
        /// The bundle's folder
        bundle: PathBuf,
    },
}

#[derive(clap::Subcommand)]
enum Import {
    /// A PyTorch checkpoint of CT-AGRG with CT-Net
    CtAgrg {
        /// A folder with model_state_dict.pth, thresholds.json and gpt2/
        source_dir: PathBuf,
        /// The folder to make
        bundle: PathBuf,
        /// The table that the checkpoint's decoder looked positions up in
        #[arg(long, value_enum, default_value_t)]
        positions: Positions,
    },
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let bundle = match args.action {
        Action::Import(Import::CtAgrg { source_dir, bundle, positions }) => {
            model::import_ct_agrg(&source_dir, &bundle, positions)?
        }
        Action::Show { bundle } => {
            let bundle = Bundle::open(&bundle)?;
            bundle.verify()?;
            bundle
        }
    };
    Ok(describe(&bundle, io::stdout().lock())?)
}

pub(super) fn describe(bundle: &Bundle, mut out: impl Write) -> io::Result<()> {
    let Manifest { scope, preprocessing: grid, network, labels, provenance, .. } = &bundle.manifest;
    let (decoder, [low, high]) = (&network.decoder, grid.window_hu);
    let (shape, spacing) = (grid.shape.iter().join(" x "), grid.spacing_mm.iter().join(" x "));
    let positions = format!("{:?}", decoder.positions).to_lowercase();
    writeln!(out, "Model       {} {}", bundle.id.name, bundle.id.version)?;
    writeln!(out, "Scope       {scope}")?;
    writeln!(out, "Input       {shape} voxels of {spacing} mm, {low} to {high} HU")?;
    writeln!(
        out,
        "Decoder     GPT-2, {} layers of width {}, positions from {positions}",
        decoder.layers, decoder.width
    )?;
    writeln!(out, "Made by     {}", provenance.made_by)?;
    writeln!(out, "Source      SHA-256 {}", provenance.source_sha256)?;
    writeln!(out, "Thresholds")?;
    labels.iter().try_for_each(|it| writeln!(out, "  {:36}{:.3}", it.label, it.threshold))?;
    let sides = if bundle.manifest.sides_trusted() { "may name" } else { "never name" };
    writeln!(out, "Sides       Reports {sides} a side")?;
    match &bundle.manifest.evaluation {
        Some(evaluation) => write!(out, "Evaluation  {evaluation}"),
        None => {
            writeln!(out, "Evaluation  None is recorded; `ctscribe evaluate --record` adds one")
        }
    }
}
