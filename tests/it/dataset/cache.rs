//! The cache gives what serving gives, whatever happens to it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ctscribe::dataset::{Cache, Dataset, Sample};
use itertools::Itertools;

use super::*;

fn samples(folder: &Path, paths: &[&str]) -> Vec<Sample> {
    let rows = paths.iter().map(|path| format!("{path},train,17,1,Clear.")).join("\n");
    write(&folder.join("scans.csv"), format!("path,split,age,contrast,report\n{rows}"));
    Dataset::open(&folder.join("scans.csv"), 0).unwrap().train
}

fn entries(cache: &Path) -> Vec<(PathBuf, SystemTime)> {
    let files = ctscribe::input::list(&[cache.into()]).unwrap();
    files
        .into_iter()
        .map(|file| (file.clone(), file.metadata().unwrap().modified().unwrap()))
        .collect()
}

#[test]
fn scans_load_in_order_as_served_and_the_rest_have_reasons() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    phantom(1).write(&at("dicom")).unwrap();
    phantom(2).volume().write_nifti(&at("2.nii")).unwrap();
    phantom(3).volume().write_nifti(&at("3.nii")).unwrap();
    Phantom { scanned_mm: 0.0..144.0, ..phantom(4) }.write(&at("half")).unwrap();
    for seed in [5, 6] {
        Phantom { slices: 2, ..phantom(seed) }.write(&at("two").join(seed.to_string())).unwrap();
    }
    write(&at("empty/notes.txt"), "");
    write(&at("cut.nii"), "");
    let samples =
        samples(folder.path(), &["dicom", "half", "2.nii", "two", "empty", "3.nii", "cut.nii"]);

    let cache = Cache::open(&at("cache"), &GRID);
    let (prepared, unusable) = cache.prepare(samples.clone());
    assert_reasons(
        &unusable,
        &[
            ("half", "chest-incomplete"),
            ("two", "2 series"),
            ("empty", "no DICOM or NIfTI"),
            ("cut.nii", "unreadable-instance"),
        ],
    );
    for (loaded, seed) in cache.ahead(&prepared).zip_eq(1..=3) {
        assert_as_served(&loaded.unwrap(), &phantom(seed).volume(), &GRID);
    }
    assert!(prepared[0].facts.phantom);
    assert_eq!((prepared[1].facts.age_years, prepared[1].facts.contrast), (Some(17.0), true));

    let before = entries(&at("cache"));
    assert_eq!(cache.prepare(samples), (prepared, unusable));
    assert_eq!(entries(&at("cache")), before);
}

#[test]
fn no_entry_outlives_its_source_its_grid_or_its_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let (scan, kept) = (folder.path().join("scan.nii"), folder.path().join("cache"));
    let check = |cache: &Path, grid: &Grid, seed| {
        let cache = Cache::open(cache, grid);
        let prepared = cache.prepare(samples(folder.path(), &["scan.nii"])).0;
        assert_as_served(&cache.load(&prepared[0]).unwrap(), &phantom(seed).volume(), grid);
    };
    phantom(1).volume().write_nifti(&scan).unwrap();
    check(&kept, &GRID, 1);

    let (entry, _) = entries(&kept).into_iter().exactly_one().unwrap();
    let sound = fs::read(&entry).unwrap();
    assert!(sound.len() < 2 * GRID.shape.iter().product::<usize>() + 8 * 36 * 40);
    let mut damaged = sound.clone();
    damaged[sound.len() / 2] ^= 0x40;
    fs::write(&entry, damaged).unwrap();
    check(&kept, &GRID, 1);
    assert_eq!(fs::read(&entry).unwrap(), sound);

    check(&kept, &Grid { spacing_mm: [8.0; 3], ..GRID }, 1);
    phantom(2).volume().write_nifti(&scan).unwrap();
    check(&kept, &GRID, 2);
    // No folder can be made under a file.
    check(&scan.join("cache"), &GRID, 2);
}
