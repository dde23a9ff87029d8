//! `ctscribe phantom --layout ct-rate`, and the mark on its volumes.

use std::fs;
use std::path::Path;

use ctscribe::analysis::analyse;
use ctscribe::input::Scan;
use ctscribe::label::Label;
use ctscribe::phantom::{Cohort, Phantom};
use ctscribe::volume::Volume;
use itertools::Itertools;
use tempfile::TempDir;

use super::phantom_command;

fn cohort(count: usize, size: usize) -> Cohort {
    Cohort { seed: 7, count, prevalence: 0.28, always: [].into(), slices: 64, size }
}

/// The header, then the rows.
fn table(path: &Path) -> Vec<csv::StringRecord> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_path(path).unwrap();
    reader.into_records().try_collect().unwrap()
}

#[test]
fn the_command_writes_each_patient_with_its_own_truth() {
    let folder = TempDir::new().unwrap();
    let root = folder.path();
    let args = "--layout ct-rate --count 12 --seed 7 --size 16 --with lung-nodule";
    assert!(phantom_command(root, &args.split(' ').collect_vec()).status.success());

    let cohort = Cohort { always: [Label::LungNodule].into(), ..cohort(12, 16) };
    let mut phantoms = cohort.phantoms();
    for (split, long, count) in [("train", "train", 10), ("valid", "validation", 2)] {
        let [labels, reports, metadata] = [
            format!("multi_abnormality_labels/{split}_predicted_labels.csv"),
            format!("radiology_text_reports/{long}_reports.csv"),
            format!("metadata/{long}_metadata.csv"),
        ]
        .map(|path| table(&root.join(path)));
        assert_eq!([labels.len(), reports.len(), metadata.len()], [count + 1; 3]);
        assert!(labels[0].iter().skip(1).eq(Label::ALL.map(Label::name)));
        assert_eq!([&reports[0][3], &metadata[0][4]], ["Findings_EN", "XYSpacing"]);

        for (row, phantom) in (1..=count).zip(&mut phantoms) {
            let patient = format!("{split}_{row}");
            let name = format!("{patient}_a_1.nii.gz");
            assert_eq!([&labels[row][0], &reports[row][0], &metadata[row][0]], [&name; 3]);
            let file = fs::read(root.join(format!("{split}_fixed/{patient}/{patient}_a/{name}")));
            assert!(Volume::from_nifti(&file.unwrap()).unwrap() == phantom.volume());
            let truth =
                Label::ALL.map(|it| ["0", "1"][usize::from(phantom.abnormalities.contains(&it))]);
            assert!(labels[row].iter().skip(1).eq(truth));
            assert_eq!(reports[row][3], phantom.findings());
            assert_eq!([&metadata[row][4], &metadata[row][5]], ["[22.5, 22.5]", "4.5"]);
        }
    }
}

#[test]
fn cohorts_with_neighbouring_seeds_share_no_patient() {
    let cohorts = [0, 1, 2].map(|seed| Cohort { seed, ..cohort(2000, 16) });
    assert!(cohorts.iter().flat_map(Cohort::phantoms).map(|it| it.seed).all_unique());
}

#[test]
fn only_a_marked_nifti_file_counts_as_a_phantom() {
    let folder = TempDir::new().unwrap();
    let is_phantom = |name: &str| {
        let scan = Scan::Nifti(fs::read(folder.path().join(name)).unwrap().into());
        analyse(scan, &Default::default()).unwrap().outcome.unwrap().draft.report.facts.phantom
    };
    cohort(1, 96).write(folder.path()).unwrap();
    assert!(is_phantom("valid_fixed/valid_1/valid_1_a/valid_1_a_1.nii.gz"));
    Phantom::default().volume().write_nifti(&folder.path().join("plain.nii")).unwrap();
    assert!(!is_phantom("plain.nii"));
}

#[test]
fn bad_options_and_a_folder_in_use_are_refused() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("notes.txt"), "mine").unwrap();
    for (args, said) in [
        (["--layout", "ct-rate"], "not empty"),
        (["--count", "5"], "needs --layout ct-rate"),
        (["--with", "nodule"], "lung-nodule"),
        (["--prevalence", "28"], "from 0 to 1"),
        (["--prevalence", "nan"], "from 0 to 1"),
    ] {
        let output = phantom_command(folder.path(), &args);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && stderr.contains(said), "{stderr}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}
