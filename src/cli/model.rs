//! `ctscribe model`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use itertools::Itertools;

use crate::hub::Hub;
use crate::input;
use crate::model::{self, Bundle, Manifest, Model, Network, Options, Positions, REV_CT};
use crate::nn::Gpt2Config;
use crate::rebuilt::Rebuilt;

const REV_CT_TERMS: &str = "\
RevCT is by HCLTech Robotics, on Microsoft's encoder COLIPRI.
Licence: Apache-2.0 for its heads, and MIT for its encoder. It learned from CT-RATE, whose terms
allow only non-commercial use.
It is not clinically validated. A radiologist must review all that it finds and misses.
";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Download a published model, and install it for serve, report and demo
    Pull {
        /// Which model
        name: Published,
    },
    /// Make a bundle from another program's files
    #[command(subcommand)]
    Import(Import),
    /// Check a bundle's files, and print what it holds
    Show {
        /// The bundle's folder [default: the pulled model]
        bundle: Option<PathBuf>,
    },
    /// Print a model's scores of one scan, to compare with published ones. The chest is not checked
    Scores {
        /// A folder with one DICOM series, or a NIfTI file
        scan: PathBuf,
        /// The model's bundle [default: the pulled model]
        #[arg(long, value_name = "BUNDLE", env = "CTSCRIBE_MODEL")]
        model: Option<PathBuf>,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(Clone, clap::ValueEnum)]
enum Published {
    /// An open classifier for the 18 findings, of 589 MB
    RevCt,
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
    /// RevCT's files, as its hub has them
    RevCt {
        /// A folder with config.json and model.safetensors
        source_dir: PathBuf,
        /// The folder to make; without one, the published weights are installed as by pull
        bundle: Option<PathBuf>,
    },
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let bundle = match args.action {
        Action::Import(Import::CtAgrg { source_dir, bundle, positions }) => {
            model::import_ct_agrg(&source_dir, &bundle, positions)?
        }
        Action::Import(Import::RevCt { source_dir, bundle }) => {
            writeln!(io::stdout(), "{REV_CT_TERMS}")?;
            match bundle {
                Some(bundle) => REV_CT.import(&source_dir, &bundle)?,
                None => install(|folder| Ok(REV_CT.install(&source_dir, folder)?))?,
            }
        }
        Action::Pull { name: Published::RevCt } => {
            writeln!(io::stdout(), "{REV_CT_TERMS}")?;
            install(|folder| REV_CT.pull(&Hub::from_env(), folder))?
        }
        Action::Show { bundle } => verified(&or_installed(bundle)?)?,
        Action::Scores { scan, model, options } => {
            return scores(&scan, &Model::load(&or_installed(model)?, options)?);
        }
    };
    Ok(describe(&bundle, io::stdout().lock())?)
}

fn or_installed(bundle: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    (bundle.or_else(model::installed))
        .context("no model is installed: name a bundle, or run `ctscribe model pull rev-ct`")
}

/// As a model's makers would run it: cropped at the centre, wherever the lungs are.
fn scores(scan: &Path, model: &Model) -> anyhow::Result<()> {
    let scan = input::load_one(scan).with_context(|| format!("cannot read {}", scan.display()))?;
    let Rebuilt { volume, facts, .. } = Rebuilt::new(scan)?;
    let Manifest { scope, preprocessing, .. } = model.manifest();
    if let Some(objection) = scope.objection(&facts) {
        bail!("{objection}");
    }
    let predicted = model.predict(volume.resample(preprocessing, &Default::default()))?;
    let mut out = io::stdout().lock();
    for it in predicted.predictions {
        let flag = if it.present { "  flagged" } else { "" };
        writeln!(out, "{:36}{:.3}{flag}", it.label, it.score)?;
    }
    Ok(())
}

fn verified(folder: &Path) -> Result<Bundle, model::Error> {
    let bundle = Bundle::open(folder)?;
    bundle.verify().map(|()| bundle)
}

/// Leaves the published weights in the folder where commands look for them.
fn install(make: impl FnOnce(&Path) -> anyhow::Result<Bundle>) -> anyhow::Result<Bundle> {
    let folder = model::install_folder();
    let (state, bundle) = if folder.exists() {
        let bundle =
            verified(&folder).ok().filter(|it| it.manifest.provenance.published == Some(true));
        let other = || format!("{} is not the published model: remove it first", folder.display());
        ("Already installed", bundle.with_context(other)?)
    } else {
        ("Installed", make(&folder)?)
    };
    writeln!(io::stdout(), "{state} in {}, for serve, report and demo.\n", folder.display())?;
    Ok(bundle)
}

pub(super) fn describe(bundle: &Bundle, mut out: impl Write) -> io::Result<()> {
    let Manifest { scope, preprocessing: grid, network, labels, provenance, .. } = &bundle.manifest;
    let [low, high] = grid.window_hu;
    let (shape, spacing) = (grid.shape.iter().join(" x "), grid.spacing_mm.iter().join(" x "));
    let decoder = match network {
        Network::CtAgrg(network) => {
            let Gpt2Config { layers, width, positions, .. } = network.decoder;
            let positions = format!("{positions:?}").to_lowercase();
            format!("GPT-2, {layers} layers of width {width}, positions from {positions}")
        }
        Network::RevCt(_) => "None: findings get fixed sentences. Scores are probabilities".into(),
    };
    let published = match provenance.published {
        Some(true) => ", the published one",
        Some(false) => ", NOT the published one: nothing is known of these weights",
        None => "",
    };
    writeln!(out, "Model       {} {}", bundle.id.name, bundle.id.version)?;
    writeln!(out, "Scope       {scope}")?;
    writeln!(out, "Input       {shape} voxels of {spacing} mm, {low} to {high} HU")?;
    writeln!(out, "Decoder     {decoder}")?;
    writeln!(out, "Made by     {}", provenance.made_by)?;
    writeln!(out, "Source      SHA-256 {}{published}", provenance.source_sha256)?;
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
