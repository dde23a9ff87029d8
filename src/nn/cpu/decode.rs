//! The parts of a decoding step that are not matrix products.

use rayon::prelude::*;

use super::isa::Isa;
use super::lanes::{self, LANES, Lanes, exp, larger, prefetch};
use crate::nn::beam::Candidate;

/// Each row of `queries` attends to its own path of slots in `cache`. A slot is a key and then a
/// value, and the paths are all of one length. `bias` is `[length, heads]`.
pub fn attend(
    isa: Isa,
    queries: &[f32],
    cache: &[f32],
    paths: &[i32],
    bias: Option<&[f32]>,
    heads: usize,
    width: usize,
) -> Vec<f32> {
    let (head_width, length) = (width / heads, paths.len() / (queries.len() / width));
    let mut y = vec![0.0; queries.len()];
    let rows = y.par_chunks_mut(width).zip(queries.par_chunks(width)).zip(paths.par_chunks(length));
    rows.for_each(|((y, query), path)| {
        // A lane for each head.
        let groups = y.chunks_mut(LANES * head_width).zip(query.chunks(LANES * head_width));
        for (first, (y, query)) in (0..).step_by(LANES * head_width).zip(groups) {
            let keys: Vec<_> =
                path.iter().map(|&slot| &cache[slot as usize * 2 * width + first..]).collect();
            let values: Vec<_> = keys.iter().map(|slot| &slot[width..]).collect();
            let mut weights = vec![Lanes::ZERO; length];
            for (weights, bias) in weights.iter_mut().zip(bias.unwrap_or_default().chunks(heads)) {
                weights
                    .0
                    .iter_mut()
                    .zip(&bias[first / head_width..])
                    .for_each(|(to, from)| *to = *from);
            }
            isa.vectorise(
                #[inline(always)]
                || {
                    lanes::unrolled(
                        head_width,
                        #[inline(always)]
                        |head_width| {
                            attend_heads(query, &keys, &values, &mut weights, head_width, y)
                        },
                    )
                },
            );
        }
    });
    y
}

/// `weights` begins as the bias.
#[inline(always)]
fn attend_heads(
    query: &[f32],
    keys: &[&[f32]],
    values: &[&[f32]],
    weights: &mut [Lanes],
    head_width: usize,
    y: &mut [f32],
) {
    // The slots of a path lie apart, so the processor cannot guess the next.
    let fetch = |slot: &[f32], head: usize| {
        for line in 0..head_width / LANES {
            prefetch(slot.as_ptr().wrapping_add(head * head_width + line * LANES));
        }
    };
    let scale = (head_width as f32).sqrt().recip();
    for (position, (key, weights)) in keys.iter().zip(&mut *weights).enumerate() {
        let next = keys.get(position + 1).unwrap_or(&values[0]);
        let heads = query.chunks_exact(head_width).zip(key.chunks_exact(head_width));
        for (head, (query, key)) in heads.enumerate() {
            fetch(next, head);
            weights.0[head] += lanes::dot(query, key) * scale;
        }
    }
    softmax(weights);
    for (position, (value, weights)) in values.iter().zip(&*weights).enumerate() {
        let next = values.get(position + 1).unwrap_or(value);
        let heads = y.chunks_exact_mut(head_width).zip(value.chunks_exact(head_width));
        for (head, ((y, value), &weight)) in heads.zip(&weights.0).enumerate() {
            fetch(next, head);
            lanes::update(y, value, |y, value| y + weight * value);
        }
    }
}

/// In each lane by itself.
#[inline(always)]
fn softmax(values: &mut [Lanes]) {
    let (mut peak, mut total) = (values[0], Lanes::ZERO);
    for value in values.iter() {
        peak = peak.zip(*value, larger);
    }
    for value in values.iter_mut() {
        *value = (*value - peak).map(
            #[inline(always)]
            |x| exp(x),
        );
        total = total + *value;
    }
    for value in values {
        *value = value.zip(total, |value, total| value / total);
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
