//! The task of the first two stages: from a volume to its 18 labels.

use itertools::Itertools;

use super::checkpoints::Validation;
use super::fit::Task;
use super::thresholds::Scored;
use crate::dataset::{Cache, Prepared};
use crate::nn::Learner;
use crate::progress;

pub struct Labels<'a> {
    pub cache: &'a Cache,
    pub train: &'a [Prepared],
    pub valid: &'a [Prepared],
    /// The learner's loss is a sum over these. The curves show the mean.
    pub heads: usize,
}

impl Task<Learner> for Labels<'_> {
    type Example = (Vec<f32>, [bool; 18]);

    fn examples(&self) -> usize {
        self.train.len()
    }

    fn load(&self, order: &[usize]) -> impl Iterator<Item = anyhow::Result<Self::Example>> {
        let scans = order.iter().map(|&index| &self.train[index]);
        let volumes = self.cache.ahead(scans.clone());
        volumes.zip(scans).map(|(volume, scan)| Ok((volume?, scan.sample.labels)))
    }

    fn learn(&self, learner: &mut Learner, batch: Vec<Self::Example>) -> anyhow::Result<f32> {
        let (volumes, labels): (_, Vec<_>) = batch.into_iter().unzip();
        Ok(learner.learn_labels(volumes, &labels)? / self.heads as f32)
    }

    fn validate(&self, learner: &mut Learner) -> anyhow::Result<Validation> {
        let classifier = learner.classifier()?;
        let volumes =
            progress::bar("Validating", self.valid.len()).wrap_iter(self.cache.ahead(self.valid));
        let scores = volumes.map(|volume| anyhow::Ok(classifier.read(volume?)?.scores));
        Ok(Scored::new(self.valid, &scores.try_collect::<_, Vec<_>, _>()?).validation())
    }
}
