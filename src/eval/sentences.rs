//! What becomes of the generated sentences: whether the guard passes them, and their sides.

use itertools::Itertools;
use rayon::prelude::*;

use super::Case;
use super::bootstrap::Bootstrap;
use crate::label::Label;
use crate::labeller::{self, Sentence, Side};
use crate::model::{Guarded, Prediction, Sides};
use crate::report::Finding;

pub(super) fn guarded(cases: &[Case], sides_trusted: bool, bootstrap: &Bootstrap) -> Guarded {
    let chosen = |case| chosen_beams(case, sides_trusted).map(|(_, beam)| beam).collect_vec();
    let chosen: Vec<_> = cases.par_iter().map(chosen).collect();
    let share = |passes: fn(&Option<usize>) -> bool| {
        bootstrap.share(chosen.iter().map(|beams| beams.iter().map(passes)))
    };
    Guarded { best_beam: share(|&beam| beam == Some(0)), any_beam: share(Option::is_some) }
}

pub(super) fn sides(cases: &[Case], bootstrap: &Bootstrap) -> Sides {
    let findings: Vec<_> = cases.par_iter().map(Claims::of).collect();
    let share = |claim: fn(&Claims) -> Option<Side>| {
        let is_right = move |it: &Claims| Some(claim(it)? == it.reference);
        bootstrap.share(findings.iter().map(|scan| scan.iter().filter_map(is_right)))
    };
    Sides {
        generated: share(|it| it.generated),
        reported: share(|it| it.reported),
        one_sided: share(|it| it.reported.filter(|&side| side != Side::Both)),
    }
}

/// The sides that are given to one flagged finding.
struct Claims {
    reference: Side,
    generated: Option<Side>,
    reported: Option<Side>,
}

impl Claims {
    /// For each flagged finding that the reference gives a side.
    fn of(case: &Case) -> Vec<Self> {
        let reference = labeller::sentences(&case.reference);
        let claims = |(Prediction { label, beams, .. }, chosen): (&Prediction, Option<usize>)| {
            let side_of = |beam: usize| side(&labeller::sentences(beams.get(beam)?), *label);
            let reference = side(&reference, *label)?;
            Some(Self { reference, generated: side_of(0), reported: chosen.and_then(side_of) })
        };
        chosen_beams(case, true).filter_map(claims).collect()
    }
}

/// Sentences that name different sides name both.
fn side(sentences: &[Sentence], label: Label) -> Option<Side> {
    let sides = sentences.iter().filter_map(|sentence| sentence.side(label));
    sides.reduce(|first, second| if first == second { first } else { Side::Both })
}

/// Each flagged label, with the beam that its report would hold.
fn chosen_beams(
    case: &Case,
    sides_trusted: bool,
) -> impl Iterator<Item = (&Prediction, Option<usize>)> {
    let findings = Finding::all(case.predictions.clone(), sides_trusted);
    let described = case.predictions.iter().zip(findings).filter(|it| !it.0.beams.is_empty());
    described.filter_map(|(prediction, finding)| {
        let sentence = finding.sentence?;
        Some((prediction, prediction.beams.iter().position(|beam| beam.trim() == sentence)))
    })
}
