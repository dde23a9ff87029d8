//! `ctscribe evaluate`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{bail, ensure};

use crate::dataset::{Dataset, Unusable};
use crate::eval::{self, Results};
use crate::model::{Bundle, Model, Options, Split, Trial};

#[derive(clap::Args)]
pub struct Args {
    /// CT-RATE's folder, or a CSV of scans with their reports
    data: PathBuf,
    /// The model's bundle
    #[arg(long, value_name = "BUNDLE", env = "CTSCRIBE_MODEL")]
    model: PathBuf,
    /// A folder for the results
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The part of the data set
    #[arg(long, value_enum, default_value_t = Split::Test)]
    split: Split,
    /// Also write the results into the bundle
    #[arg(long)]
    record: bool,
    /// The seed that splits the patients [default: the one that training had, or 0]
    #[arg(long, value_name = "N")]
    split_seed: Option<u64>,
    /// A folder that keeps prepared volumes, such as training's; without one, none is kept
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args { data, model: bundle, out, split, record, split_seed, cache, options } = args;
    let trained_with = Bundle::open(&bundle)?.manifest.provenance.split_seed;
    let seed = split_seed.or(trained_with).unwrap_or(0);
    if let Some(trained_with) = trained_with.filter(|&it| it != seed) {
        let risk = format!(
            "the model's split had the seed {trained_with}, so it may have learned from these patients"
        );
        ensure!(!record, "{risk}: such results are not recorded");
        tracing::warn!("{risk}");
    }
    let Dataset { valid, test, unusable: mut left_out, .. } = Dataset::open(&data, seed)?;
    let samples = match split {
        Split::Test => test,
        Split::Valid => valid,
    };
    // Now, so that a folder which cannot be written costs no run.
    let list = out.join("left-out.csv");
    Unusable::write_all(&left_out, &list)?;
    ensure!(
        !samples.is_empty(),
        "the {split} of {} has no scan; {} lists {} unusable rows",
        data.display(),
        list.display(),
        left_out.len()
    );

    let model = Model::load(&bundle, options)?;
    let (cases, unread) = eval::run(&model, samples, cache.as_deref(), &out)?;
    left_out.extend(unread);
    Unusable::write_all(&left_out, &list)?;
    if let ([], Some(last)) = (cases.as_slice(), left_out.last()) {
        bail!("every scan was left out (the last: {}); see {}", last.reason, list.display());
    }

    let name = data.canonicalize()?.file_name().unwrap_or_default().display().to_string();
    let trial = Trial {
        model: model.id().name.clone(),
        digest: model.digest().into(),
        data: name,
        split,
        seed,
        left_out: left_out.len(),
    };
    let results = Results::new(trial, &cases);
    let page = eval::write(&results, &cases, &left_out, &out)?;
    let recorded = record.then(|| Bundle::record(&bundle, results.evaluation.clone())).transpose();

    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{}\nWrote {}", results.evaluation, page.display())?;
    if let Some(Bundle { id, .. }) = recorded? {
        writeln!(stdout, "Recorded in {}, which is {} {}", bundle.display(), id.name, id.version)?;
    }
    Ok(())
}
