//! `ctscribe phantom`.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, RangedU64ValueParser, TypedValueParser};

use crate::impression;
use crate::label::Label;
use crate::phantom::{Cohort, Phantom, styled_reports};

const COHORT_COUNT: usize = 100;
const COHORT_PREVALENCE: f64 = 0.28;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write to; files in it are never replaced
    out_dir: PathBuf,
    /// What to write
    #[arg(long, value_enum, default_value_t = Layout::Dicom)]
    layout: Layout,
    /// Patients in the data set or the table [default: 100]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(2..=1_000_000))]
    count: Option<usize>,
    /// An abnormality to draw in; repeat it for more
    #[arg(long, value_name = "LABEL", value_parser = label_parser(), ignore_case = true)]
    with: Vec<Label>,
    /// The probability of each other abnormality [default: 0 for dicom, 0.28 for ct-rate]
    #[arg(long, value_name = "P", value_parser = probability)]
    prevalence: Option<f64>,
    /// Slices through the chest; with fewer than 58 they are over 5 mm apart
    #[arg(long, value_name = "N", default_value_t = Phantom::default().slices)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=10_000))]
    slices: usize,
    /// Rows and columns of each slice
    #[arg(long, value_name = "N", default_value_t = Phantom::default().size)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(16..=2048))]
    size: usize,
    /// Chooses the patients, their anatomy and the noise
    #[arg(long, value_name = "N", default_value_t = Phantom::default().seed)]
    seed: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Layout {
    /// One series
    Dicom,
    /// A data set for training: NIfTI volumes, labels and reports
    CtRate,
    /// No scans, but reports.csv, whose Impressions are in two styles
    Styles,
}

/// Takes `lung-nodule`, or the name as tables spell it.
fn label_parser() -> impl TypedValueParser<Value = Label> {
    let slug = |name: &str| name.to_lowercase().replace(' ', "-");
    let values =
        Label::ALL.map(|label| PossibleValue::new(&*slug(label.name()).leak()).alias(label.name()));
    PossibleValuesParser::new(values).map(move |given| {
        let is_given = |label: &Label| slug(label.name()) == slug(&given);
        Label::ALL.into_iter().find(is_given).expect("only the labels' names get here")
    })
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (0.0..=1.0).contains(it)).ok_or("not a number from 0 to 1")
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args { out_dir, layout, count, with, prevalence, slices, size, seed } = args;
    let folder = out_dir.display();
    match layout {
        Layout::Dicom => {
            ensure!(count.is_none(), "--count needs --layout ct-rate or styles");
            let mut phantom =
                Phantom { slices, size, ..Phantom::random(seed, prevalence.unwrap_or(0.0)) };
            phantom.abnormalities.extend(with);
            phantom
                .write(&out_dir)
                .with_context(|| format!("cannot write the phantom to {folder}"))?;
            println!("Wrote {slices} slices of {size} x {size} to {folder}");
            println!("Findings: {}", phantom.findings());
        }
        Layout::CtRate => {
            let count = count.unwrap_or(COHORT_COUNT);
            let prevalence = prevalence.unwrap_or(COHORT_PREVALENCE);
            Cohort { seed, count, prevalence, always: with.into_iter().collect(), slices, size }
                .write(&out_dir)
                .with_context(|| format!("cannot write the data set to {folder}"))?;
            println!("Wrote {count} scans of {slices} x {size} x {size} to {folder}");
        }
        Layout::Styles => {
            ensure!(
                with.is_empty() && prevalence.is_none(),
                "--layout styles chooses its own findings"
            );
            let (count, path) = (count.unwrap_or(COHORT_COUNT), out_dir.join("reports.csv"));
            let write = || {
                fs::create_dir_all(&out_dir)?;
                impression::write_table(&styled_reports(count, seed), File::create_new(&path)?)
            };
            write().with_context(|| format!("cannot write {}", path.display()))?;
            println!("Wrote {count} reports to {}", path.display());
        }
    }
    Ok(())
}
