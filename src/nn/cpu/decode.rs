//! The parts of a decoding step that are not matrix products.

use rayon::prelude::*;

use super::isa::Isa;
use super::lanes::{self, exp};
use crate::nn::beam::Candidate;

/// Each row of `queries` attends to its own path of slots in `cache`. A slot is a key and then a
/// value, and the paths are all of one length.
pub fn attend(
    isa: Isa,
    queries: &[f32],
    cache: &[f32],
    paths: &[i32],
    heads: usize,
    width: usize,
) -> Vec<f32> {
    let (head_width, length) = (width / heads, paths.len() / (queries.len() / width));
    let scale = (head_width as f32).sqrt().recip();
    let mut y = vec![0.0; queries.len()];
    let rows = y.par_chunks_mut(width).zip(queries.par_chunks(width)).zip(paths.par_chunks(length));
    rows.for_each(|((y, query), path)| {
        let slot = |position: usize| {
            cache[path[position] as usize * 2 * width..][..2 * width].split_at(width)
        };
        let mut weights = vec![0.0; heads * length];
        isa.vectorise(
            #[inline(always)]
            || {
                for position in 0..length {
                    let pairs = query
                        .chunks_exact(head_width)
                        .zip(slot(position).0.chunks_exact(head_width));
                    for (head, (query, key)) in pairs.enumerate() {
                        weights[head * length + position] = lanes::dot(query, key) * scale;
                    }
                }
                for weights in weights.chunks_mut(length) {
                    softmax(weights);
                }
                for position in 0..length {
                    let pairs = y
                        .chunks_exact_mut(head_width)
                        .zip(slot(position).1.chunks_exact(head_width));
                    for (head, (y, value)) in pairs.enumerate() {
                        let weight = weights[head * length + position];
                        for (y, value) in y.iter_mut().zip(value) {
                            *y += weight * value;
                        }
                    }
                }
            },
        );
    });
    y
}

#[inline(always)]
fn softmax(values: &mut [f32]) {
    let peak = lanes::max(values);
    for value in values.iter_mut() {
        *value = exp(*value - peak);
    }
    let scale = lanes::sum(values).recip();
    for value in values {
        *value *= scale;
    }
}

/// The `count` likeliest tokens of each row of logits, the best first. Only they are normalised.
pub fn likeliest(isa: Isa, logits: &[f32], vocabulary: usize, count: usize) -> Vec<Vec<Candidate>> {
    // Most stretches of this many hold nothing of interest, and one vector maximum shows it.
    const STRETCH: usize = 128;
    let row = |logits: &[f32]| {
        isa.vectorise(
            #[inline(always)]
            || {
                let mut best: Vec<(usize, f32)> = Vec::with_capacity(count + 1);
                let mut bar = f32::NEG_INFINITY;
                for (stretch, logits) in logits.chunks(STRETCH).enumerate() {
                    if lanes::max(logits) <= bar {
                        continue;
                    }
                    for (index, &logit) in logits.iter().enumerate() {
                        if logit > bar || best.len() < count {
                            let rank = best.partition_point(|&(_, other)| other >= logit);
                            best.insert(rank, (stretch * STRETCH + index, logit));
                            best.truncate(count);
                            bar = best.get(count - 1).map_or(bar, |&(_, worst)| worst);
                        }
                    }
                }
                let peak = best[0].1;
                let total = lanes::fold(
                    logits,
                    0.0,
                    #[inline(always)]
                    |total, logit| total + exp(logit - peak),
                    |a, b| a + b,
                );
                let candidate = |(token, logit): (usize, f32)| Candidate {
                    token: token as u32,
                    log_probability: logit - peak - total.ln(),
                };
                best.into_iter().map(candidate).collect()
            },
        )
    };
    logits.par_chunks(vocabulary).map(row).collect()
}
