//! `ctscribe evaluate` on a data set of scans.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{bail, ensure};
use itertools::Itertools;

use super::Judging;
use crate::dataset::{Dataset, Unusable};
use crate::eval::{self, Results, Scorers, short_name};
use crate::model::{Bundle, Model, Split, Trial};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// CT-RATE's folder, or a CSV of scans with their reports
    #[arg(required = true)]
    data: Option<PathBuf>,
    /// The model's bundle
    #[arg(long, value_name = "BUNDLE", env = "CTSCRIBE_MODEL", required = true)]
    model: Option<PathBuf>,
    /// A folder for the results
    #[arg(long, value_name = "DIR", required = true)]
    out: Option<PathBuf>,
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
}

pub fn run(args: Args, judging: &Judging) -> anyhow::Result<()> {
    let Args { data, model, out, split, record, split_seed, cache } = args;
    let [data, bundle, out] = [data, model, out].map(|it| it.expect("clap requires it"));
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

    let ids = samples.iter().map(|it| it.id.as_str()).collect_vec();
    let ratings = judging.ratings(&["id", "VolumeName", "path"], &ids)?;
    let scorers = Scorers::load(&judging.scorers, judging.options)?;
    let model = Model::load(&bundle, judging.options)?;
    let (cases, unread) = eval::run(&model, samples, cache.as_deref(), &out)?;
    left_out.extend(unread);
    Unusable::write_all(&left_out, &list)?;
    if let ([], Some(last)) = (cases.as_slice(), left_out.last()) {
        bail!("every scan was left out (the last: {}); see {}", last.reason, list.display());
    }

    let trial = Trial {
        model: model.id().name.clone(),
        digest: model.digest().into(),
        data: short_name(&data),
        split,
        seed,
        left_out: left_out.len(),
    };
    let readers = ratings.of(&cases.iter().map(|it| it.id.as_str()).collect_vec());
    let results = Results::new(trial, &cases, &scorers, &readers)?;
    let page = eval::write(&results, &cases, &left_out, &out)?;
    let recorded = record.then(|| Bundle::record(&bundle, results.evaluation.clone())).transpose();

    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{}\n{}\nWrote {}", results.evaluation, results.text, page.display())?;
    if let Some(Bundle { id, .. }) = recorded? {
        writeln!(stdout, "Recorded in {}, which is {} {}", bundle.display(), id.name, id.version)?;
    }
    Ok(())
}
