//! The task of the first two stages: from a scan to its 18 labels.

use itertools::Itertools;

use super::checkpoints::Validation;
use super::fit::Task;
use super::inputs::Inputs;
use super::thresholds::Scored;
use crate::dataset::Prepared;
use crate::nn::Learner;
use crate::progress;

pub struct Labels<'a> {
    pub inputs: &'a Inputs,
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
        let inputs = self.inputs.of(scans.clone());
        inputs.zip(scans).map(|(input, scan)| Ok((input?, scan.sample.labels)))
    }

    fn learn(&self, learner: &mut Learner, batch: Vec<Self::Example>) -> anyhow::Result<f32> {
        let (inputs, labels): (_, Vec<_>) = batch.into_iter().unzip();
        Ok(learner.learn_labels(inputs, &labels)? / self.heads as f32)
    }

    fn validate(&self, learner: &mut Learner) -> anyhow::Result<Validation> {
        let classifier = learner.classifier()?;
        let inputs =
            progress::bar("Validating", self.valid.len()).wrap_iter(self.inputs.of(self.valid));
        let scores = inputs.map(|input| anyhow::Ok(classifier.read(input?)?.scores));
        Ok(Scored::new(self.valid, &scores.try_collect::<_, Vec<_>, _>()?).validation())
    }
}
