//! `ctscribe convert`.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};

use crate::input::{self, Scan};
use crate::series;
use crate::volume::{Volume, is_phantom_nifti};

#[derive(clap::Args)]
pub struct Args {
    /// A folder or file that holds one series, or a NIfTI file
    path: PathBuf,
    /// The file to write, ending in .nii or .nii.gz
    out: PathBuf,
    /// The Series Instance UID to take, where PATH holds several series
    #[arg(long, value_name = "UID")]
    series: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let name = args.out.to_string_lossy();
    ensure!(
        name.ends_with(".nii") || name.ends_with(".nii.gz"),
        "{name} must end in .nii or .nii.gz"
    );
    let mut found = input::discover(std::slice::from_ref(&args.path))?;
    // DICOM comes first, because an earlier run may have left its output in the folder.
    if found.iter().any(|it| it.series_uid.is_some()) {
        found.retain(|it| it.series_uid.is_some());
    }
    found.retain(|it| args.series.is_none() || it.series_uid == args.series);
    let scan = match found.as_slice() {
        [one] => one.load()?,
        [] => bail!("found no series to convert in {}", args.path.display()),
        several => {
            let lines = several.iter().map(|it| match &it.series_uid {
                Some(uid) => format!("\n  {uid} ({} files)", it.files.len()),
                None => format!("\n  {}", it.files[0].display()),
            });
            bail!(
                "found several scans; choose one with --series or by its path:{}",
                String::from_iter(lines)
            )
        }
    };
    let (is_phantom, volume) = match scan {
        Scan::Dicom(files) => {
            let series = series::assemble(files)?;
            (series.facts.phantom, Volume::from_series(&series)?)
        }
        Scan::Nifti(bytes) => (is_phantom_nifti(&bytes), Volume::from_nifti(&bytes)?),
    };
    let write = if is_phantom { Volume::write_phantom_nifti } else { Volume::write_nifti };
    write(&volume, &args.out).with_context(|| format!("cannot write {name}"))
}
