//! The reports, as the labeller reads them.

use ctscribe::label::Label;
use ctscribe::labeller::labels;
use ctscribe::phantom::{Laterality, Phantom};

#[test]
fn the_labeller_finds_exactly_the_truth() {
    for seed in 0..300 {
        let phantom = Phantom::random(seed, [0.28, 0.28, 0.6, 0.0, 1.0][seed as usize % 5]);
        let truth = Label::ALL.map(|label| phantom.abnormalities.contains(&label));
        let (findings, impression) = (phantom.findings(), phantom.impression());
        assert_eq!(labels(&impression), truth, "{impression}");
        assert_eq!(labels(&findings), truth, "{findings}");
    }
}

/// A decoder is trained on single sentences, so each must stand by itself.
#[test]
fn one_sentence_states_each_abnormality_and_any_side_in_it_is_true() {
    for seed in 0..200 {
        let phantom = Phantom::random(seed, 0.5);
        let findings = phantom.findings();
        let mut stated = Vec::new();
        for sentence in findings.split_inclusive('.') {
            let found = labels(sentence);
            let found: Vec<_> = Label::ALL.into_iter().filter(|&it| found[it as usize]).collect();
            assert!(found.len() <= 1, "{sentence}");
            let truth = found.first().and_then(|&label| phantom.laterality(label));
            for (word, side) in [
                ("right", Laterality::Right),
                ("left", Laterality::Left),
                ("both", Laterality::Both),
            ] {
                assert!(!sentence.contains(word) || truth == Some(side), "{sentence}");
            }
            stated.extend(found);
        }
        assert!(stated.iter().eq(&phantom.abnormalities), "{findings}");
    }
}
