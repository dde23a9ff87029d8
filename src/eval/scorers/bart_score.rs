//! BARTScore (Yuan et al., 2021): how likely an encoder-decoder finds one text, given the other.

use itertools::Itertools;

use crate::seq2seq::Seq2Seq;

/// Precision is the mean log-probability of the generated tokens given the reference, and recall
/// is the reverse.
pub(super) fn scores(model: &Seq2Seq, texts: &[[String; 2]]) -> anyhow::Result<Vec<[f64; 2]>> {
    let pairs = texts.iter().flat_map(|[generated, reference]| {
        [(reference.as_str(), generated.as_str()), (generated.as_str(), reference.as_str())]
    });
    let likelihoods = model.log_likelihoods(&pairs.collect_vec())?;
    Ok(likelihoods.as_chunks().0.iter().map(|both: &[f32; 2]| both.map(f64::from)).collect())
}
