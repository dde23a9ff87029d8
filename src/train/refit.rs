//! A bundle's thresholds, fitted again on another validation set.

use std::path::Path;

use itertools::Itertools;

use super::COMMAND;
use super::scans::{self, Places};
use super::thresholds::Scored;
use crate::model::{Bundle, Model, Options};
use crate::{atomic, progress};

/// Makes the bundle `to`, which has the weights of `from` and thresholds from the validation split.
pub fn refit_thresholds(
    from: &Path,
    to: &Path,
    places: &Places,
    options: Options,
) -> anyhow::Result<Bundle> {
    atomic::check_vacant(to)?;
    let trained_with = Bundle::open(from)?.manifest.provenance.split_seed;
    let places = &Places { split_seed: places.split_seed.or(trained_with), ..places.clone() };
    let dataset = places.dataset()?;
    let model = Model::load(from, options)?;
    let mut manifest = model.manifest().clone();
    let cache = places.cache(&manifest.preprocessing);
    let splits = [("valid", dataset.valid)];
    let [valid] = scans::admit(splits, dataset.unusable, &cache, manifest.scope, &places.run)?;

    let volumes = progress::bar("Reading scans", valid.len()).wrap_iter(cache.ahead(&valid));
    let scores = volumes.map(|volume| {
        anyhow::Ok(model.predict(volume?)?.predictions.iter().map(|it| it.score).collect_vec())
    });
    let scores: Vec<_> = scores.try_collect()?;
    manifest.labels = Scored::new(&valid, &scores).thresholds(&manifest.labels);
    // It was measured with the old thresholds.
    manifest.evaluation = None;
    manifest.scope.subjects = scans::subjects(manifest.scope.subjects, valid.iter());
    manifest.provenance.split_seed = trained_with.or(Some(places.seed()));
    manifest.provenance.made_by += &format!(
        "; then {COMMAND} thresholds of {} on {}, split seed {}",
        model.id().version,
        scans::census(&valid),
        places.seed()
    );
    Ok(Bundle::derived(to, manifest, from)?)
}
