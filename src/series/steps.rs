//! Tells slices that are missing from a step that truly changes.
//!
//! Steps are grouped into runs of one length. A long run is a part of the scan with a step of its
//! own, unless it looks like every other slice of a finer part. A short run is a seam between
//! parts, and must not be much longer than the parts beside it.

use std::ops::Range;

use itertools::Itertools;

use super::frame::Frame;
use super::limits::{self, ROUNDING_MM};
use crate::outcome::{Declined, Reason};

/// One lost slice doubles a step, or adds half where a thick part meets one twice as thin.
const GAP_RATIO: f64 = 1.4;
/// The fewest equal steps that make a part of the scan.
const MIN_PART_STEPS: usize = 4;

struct Run {
    steps: Range<usize>,
    step_mm: f64,
}

impl Run {
    /// The step, if the run is long enough to be a part of the scan.
    fn part_mm(&self) -> Option<f64> {
        (self.steps.len() >= MIN_PART_STEPS).then_some(self.step_mm)
    }
}

/// `steps_mm` are the distances between `frames`, of which there are several.
pub fn check_no_gap(steps_mm: &[f64], frames: &[&Frame]) -> Result<(), Declined> {
    let runs = runs(steps_mm);
    let mut sorted = steps_mm.to_vec();
    sorted.sort_by(f64::total_cmp);
    let finest_mm = runs.iter().filter_map(Run::part_mm).fold(sorted[sorted.len() / 4], f64::min);
    for (index, run) in runs.iter().enumerate() {
        let mut steps = run.steps.clone();
        let (suspect, expected_mm) = if run.part_mm().is_some() {
            let whole_mm = unthinned_step_mm(run.step_mm, &frames[steps.start..=steps.end]);
            let suspect = steps.find(|&step| !is_deliberate(run.step_mm, &frames[step..step + 2]));
            (suspect, whole_mm.unwrap_or(finest_mm))
        } else {
            let beside = [index.wrapping_sub(1), index + 1].map(|index| runs.get(index)?.part_mm());
            (steps.next(), beside.into_iter().flatten().reduce(f64::max).unwrap_or(finest_mm))
        };
        if let Some(step) = suspect.filter(|_| run.step_mm > GAP_RATIO * expected_mm) {
            return Err(Reason::MissingSlices.because(format!(
                "a step of {:.2} mm follows slice {} of {}, where {expected_mm:.2} mm is expected",
                run.step_mm,
                step + 1,
                frames.len(),
            )));
        }
    }
    Ok(())
}

fn runs(steps_mm: &[f64]) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (index, &step_mm) in steps_mm.iter().enumerate() {
        let tolerance_mm = (0.1 * step_mm).max(ROUNDING_MM.min(0.35 * step_mm));
        match runs.last_mut() {
            Some(run) if (run.step_mm - step_mm).abs() <= tolerance_mm => run.steps.end += 1,
            _ => runs.push(Run { steps: index..index + 1, step_mm }),
        }
    }
    runs
}

/// Whether one of two neighbours is as thick as their step, or their numbers leave no room between.
fn is_deliberate(step_mm: f64, pair: &[&Frame]) -> bool {
    let fills_step =
        |frame: &&Frame| frame.thickness_mm.is_some_and(|mm| GAP_RATIO * mm >= step_mm);
    pair.iter().any(fills_step) || number_step(pair) == Some(1.0)
}

/// The step of the whole series, if thickness and numbers agree that only every second slice, or
/// every third, is here. Steps past the limit are left to be declined for that.
fn unthinned_step_mm(step_mm: f64, frames: &[&Frame]) -> Option<f64> {
    let whole_mm = step_mm / number_step(frames).filter(|&step| step > 1.0)?;
    let is_thinned = frames[0].thickness_mm? <= 2.0 * GAP_RATIO * whole_mm;
    (is_thinned && limits::check_step(step_mm).is_ok()).then_some(whole_mm)
}

/// How far Instance Number moves from each slice to the next, if that is always the same.
fn number_step(frames: &[&Frame]) -> Option<f64> {
    let steps = frames.windows(2).map(|pair| Some((pair[1].number? - pair[0].number?).abs()));
    { steps }.all_equal_value().ok()?
}
