//! What the order of one label's scores says: the ROC curve, its area and the best threshold.

use std::iter;

use itertools::Itertools;

/// The area under the ROC curve: how often a positive scores over a negative, a tie counting half.
/// It is undefined without one of each.
///
/// # Panics
/// If the slices differ in length.
pub fn auroc(scores: &[f32], truth: &[bool]) -> Option<f64> {
    Ranking::new(scores, truth).auroc(&vec![1; scores.len()])
}

/// The threshold with the best F1, for scores from 0 to 1, where `score > threshold` is present.
///
/// It lies halfway between two neighbouring scores, so that rounding on another device changes no
/// decision. Of equally good gaps it takes the widest. With no positive, it lies above every score.
///
/// # Panics
/// If the slices differ in length.
pub fn best_threshold(scores: &[f32], truth: &[bool]) -> f32 {
    let (ranking, once) = (Ranking::new(scores, truth), vec![1; scores.len()]);
    let cuts: Vec<_> = ranking.cuts(&once).collect();
    let positives = truth.iter().filter(|&&it| it).count() as f64;
    let below = cuts.iter().skip(1).map(|cut| cut.lowest).chain([0.0]);
    let gaps = cuts.iter().zip(below).map(|(cut, below)| {
        let flagged = cut.positives + cut.negatives;
        let f1 = 2.0 * cut.positives / (flagged + positives).max(1.0);
        (f1, below.clamp(0.0, 1.0), cut.lowest.clamp(0.0, 1.0))
    });
    let gaps = gaps.filter(|&(f1, low, high)| f1 > 0.0 && low < high);
    let above_all = (0.0, cuts.get(1).map_or(0.0, |top| top.lowest.clamp(0.0, 1.0)), 1.0);
    let merit = |(f1, low, high): (f64, f32, f32)| (f1, high - low);
    let (_, low, high) =
        gaps.fold(above_all, |best, gap| if merit(gap) > merit(best) { gap } else { best });
    // Between neighbouring floats, the midpoint can round up to the score that must be over it.
    Some(low.midpoint(high)).filter(|&middle| middle < high).unwrap_or(low)
}

/// Cases from the highest score down. Sorted once, it serves every resample.
pub(super) struct Ranking(Vec<Ranked>);

struct Ranked {
    score: f32,
    truth: bool,
    case: usize,
}

/// The cases that score at least `lowest`.
#[derive(Clone, Copy)]
struct Cut {
    lowest: f32,
    positives: f64,
    negatives: f64,
}

impl Ranking {
    pub fn new(scores: &[f32], truth: &[bool]) -> Self {
        assert_eq!(scores.len(), truth.len(), "each score needs its truth");
        // NaN is over no threshold, so it ranks last.
        let ranked = |(case, (&score, &truth)): (usize, (&f32, &bool))| Ranked {
            score: if score.is_nan() { f32::NEG_INFINITY } else { score },
            truth,
            case,
        };
        let mut cases: Vec<_> = scores.iter().zip(truth).enumerate().map(ranked).collect();
        cases.sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
        Self(cases)
    }

    /// One for each score, from no case to all. A case counts `weights[case]` times.
    fn cuts<'a>(&'a self, weights: &'a [u32]) -> impl Iterator<Item = Cut> + 'a {
        let none = Cut { lowest: f32::INFINITY, positives: 0.0, negatives: 0.0 };
        let ties = self.0.chunk_by(|a, b| a.score == b.score);
        iter::once(none).chain(ties.scan(none, |cut, tied| {
            cut.lowest = tied[0].score;
            for it in tied {
                let weight = weights[it.case];
                cut.positives += f64::from(weight * u32::from(it.truth));
                cut.negatives += f64::from(weight * u32::from(!it.truth));
            }
            Some(*cut)
        }))
    }

    pub fn auroc(&self, weights: &[u32]) -> Option<f64> {
        let (mut area, mut positives, mut negatives) = (0.0, 0.0, 0.0);
        for cut in self.cuts(weights) {
            area += (cut.negatives - negatives) * cut.positives.midpoint(positives);
            (positives, negatives) = (cut.positives, cut.negatives);
        }
        (positives > 0.0 && negatives > 0.0).then(|| area / (positives * negatives))
    }

    /// False and true positive rates, from the origin. Empty where the area is undefined.
    pub fn curve(&self) -> Vec<[f64; 2]> {
        let once = vec![1; self.0.len()];
        let cuts = self.cuts(&once).map(|cut| [cut.negatives, cut.positives]).collect_vec();
        let all = cuts[cuts.len() - 1];
        if all.contains(&0.0) {
            return Vec::new();
        }
        // As scikit-learn does: after the first step, a point between two equal steps is dropped.
        let turns = cuts[1..].iter().tuple_windows().filter_map(|(before, at, after)| {
            (0..2).any(|axis| at[axis] - before[axis] != after[axis] - at[axis]).then_some(at)
        });
        let corners = cuts[..2].iter().chain(turns).chain([&all]).dedup();
        corners.map(|[negatives, positives]| [negatives / all[0], positives / all[1]]).collect()
    }
}
