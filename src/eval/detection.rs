//! How well each label is found, and the means over labels.

use itertools::Itertools;

use super::bootstrap::{Bootstrap, Draws};
use super::case::Case;
use super::ranking::Ranking;
use crate::label::Label;
use crate::model::{Detection, LabelScores, Scores};

/// Precision, recall and F1 of the text, the same of the classifier, and AUROC.
type Figures = [Draws<Option<f64>>; 7];

/// Takes the labels that each case's generated text asserts. Gives the mean, and each label's.
pub(super) fn measure(
    cases: &[Case],
    asserted: &[[bool; 18]],
    bootstrap: &Bootstrap,
) -> (Scores, Vec<LabelScores>) {
    let measure = |label: Label| {
        let (scores, truth) = Case::column(cases, label);
        let written = asserted.iter().map(|labels| labels[label as usize]).collect_vec();
        let flagged = cases.iter().map(|it| it.predictions[label as usize].present).collect_vec();
        let ranking = Ranking::new(&scores, &truth);
        let [a, b, c] = decisions(&written, &truth, bootstrap);
        let [d, e, f] = decisions(&flagged, &truth, bootstrap);
        let figures = [a, b, c, d, e, f, bootstrap.draws(|weights| ranking.auroc(weights))];
        let [positives, flagged] = [truth, flagged].map(|it| it.iter().filter(|&&it| it).count());
        (LabelScores { label, positives, flagged, scores: estimates(&figures) }, figures)
    };
    let (labels, figures): (Vec<_>, Vec<Figures>) = Label::ALL.into_iter().map(measure).unzip();
    let mean = |at| Draws::mean(&figures.iter().map(|label| &label[at]).collect_vec());
    (estimates(&std::array::from_fn(mean)), labels)
}

fn estimates(figures: &Figures) -> Scores {
    let estimates = figures.each_ref().map(Draws::estimate);
    let detection = |from: usize| Detection {
        precision: estimates[from],
        recall: estimates[from + 1],
        f1: estimates[from + 2],
    };
    Scores { text: detection(0), classifier: detection(3), auroc: estimates[6] }
}

/// Precision, recall and F1. With no positive, none is defined.
fn decisions(flagged: &[bool], truth: &[bool], bootstrap: &Bootstrap) -> [Draws<Option<f64>>; 3] {
    let scan = |(&flagged, &truth)| [flagged && truth, flagged, truth].map(f64::from);
    let totals = bootstrap.totals(&flagged.iter().zip(truth).map(scan).collect_vec());
    let figures = totals.map(|&[hits, flagged, positives]| {
        let f1 = 2.0 * hits / (flagged + positives);
        (positives > 0.0).then(|| [hits / flagged.max(1.0), hits / positives, f1])
    });
    std::array::from_fn(|at| figures.map(|figures| figures.map(|it| it[at])))
}
