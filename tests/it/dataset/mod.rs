//! Data sets: both layouts, the split and the cache.

mod cache;
mod ct_rate;
mod site;

use std::fs;
use std::path::Path;

use ctscribe::dataset::{Sample, Unusable};
use ctscribe::label::Label;
use ctscribe::lungs::Lungs;
use ctscribe::phantom::Phantom;
use ctscribe::volume::Direction::{Left, Posterior, Superior};
use ctscribe::volume::{Grid, Sampling, Volume};
use itertools::Itertools;

const GRID: Grid = Grid {
    axes: [Superior, Left, Posterior],
    shape: [36, 40, 40],
    spacing_mm: [9.0; 3],
    window_hu: [-1000.0, 200.0],
    range: [-1.0, 1.0],
    sampling: Sampling::Pytorch,
};

fn phantom(seed: u64) -> Phantom {
    Phantom { seed, ..Phantom::default() }
}

fn write(path: &Path, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn label_names() -> String {
    Label::ALL.iter().join(",")
}

fn label_cells(present: Label) -> String {
    Label::ALL.iter().map(|&label| u8::from(label == present)).join(",")
}

fn present(sample: &Sample) -> Vec<Label> {
    Label::ALL.into_iter().filter(|&label| sample.labels[label as usize]).collect()
}

fn ids(samples: &[Sample]) -> Vec<&str> {
    samples.iter().map(|sample| sample.id.as_str()).collect()
}

#[track_caller]
fn assert_reasons(unusable: &[Unusable], expected: &[(&str, &str)]) {
    assert_eq!(unusable.len(), expected.len(), "{unusable:#?}");
    for (found, (id, reason)) in unusable.iter().zip(expected) {
        assert!(found.id == *id && found.reason.contains(reason), "{found:?}, not {id}: {reason}");
    }
}

#[track_caller]
fn assert_as_served(loaded: &[f32], volume: &Volume, grid: &Grid) {
    let served = volume.resample(grid, &Lungs::find(volume).unwrap().bounds);
    let worst = served.iter().zip_eq(loaded).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    assert!(worst * 600.0 < 0.01, "{} HU from what serving gives", worst * 600.0);
}
