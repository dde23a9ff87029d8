//! CT-RATE's layout.

use std::fs;
use std::path::{Path, PathBuf};

use ctscribe::dataset::{Cache, Dataset};
use ctscribe::label::Label;
use ctscribe::volume::Volume;
use itertools::Itertools;

use super::*;

const METADATA: &str = "VolumeName,PatientAge,ImageOrientationPatient,XYSpacing,RescaleIntercept,RescaleSlope,ZSpacing";

fn tables(root: &Path, [short, long]: [&str; 2], names: &[impl AsRef<str>]) {
    let rows =
        |cells: &str| names.iter().map(|it| format!("{}.nii.gz,{cells}", it.as_ref())).join("\n");
    write(
        &root.join(format!("multi_abnormality_labels/{short}_predicted_labels.csv")),
        format!("VolumeName,{}\n{}", label_names(), rows(&label_cells(Label::Emphysema))),
    );
    write(
        &root.join(format!("radiology_text_reports/{long}_reports.csv")),
        format!("VolumeName,Findings_EN,Impressions_EN\n{}", rows("Emphysema is seen.,Not given.")),
    );
}

/// An empty file where the volume belongs.
fn place(root: &Path, top: &str, name: &str) -> PathBuf {
    let parts = name.split('_').collect_vec();
    let path = root.join(top).join(parts[..2].join("_")).join(parts[..3].join("_"));
    let path = path.join(format!("{name}.nii.gz"));
    write(&path, "");
    path
}

#[test]
fn the_validation_part_is_halved_by_patient_whatever_was_downloaded() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("dataset");
    let names = (1..=10).cartesian_product(["a_1", "a_2", "b_1"]);
    let names = names.map(|(patient, rest)| format!("valid_{patient}_{rest}")).collect_vec();
    tables(&root, ["valid", "validation"], &names);
    tables(&root, ["train", "train"], &["train_1_a_1"]);
    place(&root, "train_fixed", "train_1_a_1");
    let files = names.iter().map(|name| place(&root, "valid_fixed", name)).collect_vec();

    let dataset = Dataset::open(folder.path(), 0).unwrap();
    assert_eq!(dataset, Dataset::open(&root, 0).unwrap());
    assert_eq!([&dataset.train, &dataset.valid, &dataset.test].map(Vec::len), [1, 15, 15]);
    assert!(dataset.valid.iter().all(|a| dataset.test.iter().all(|b| a.patient != b.patient)));
    let sample = &dataset.train[0];
    assert_eq!(
        [&sample.patient, &sample.report, &sample.impression],
        ["train_1", "Emphysema is seen.", ""]
    );
    assert_eq!(present(sample), [Label::Emphysema]);
    assert_ne!(dataset.test, Dataset::open(&root, 1).unwrap().test);

    files[..12].iter().for_each(|file| fs::remove_file(file).unwrap());
    let part = Dataset::open(&root, 0).unwrap();
    assert_eq!(part.unusable.len(), 12);
    assert!(part.test.iter().all(|sample| dataset.test.contains(sample)));
    assert!(part.valid.iter().all(|sample| dataset.valid.contains(sample)));
}

#[test]
fn raw_volumes_are_rescaled_once_and_fixed_ones_never() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let volume = phantom(1).volume();
    let [dz, dy, dx] = volume.spacing_mm;
    let unplaced = Volume { spacing_mm: [1.0; 3], ..volume.clone() };
    let stored =
        Volume { hu: volume.hu.iter().map(|hu| (hu + 8192) * 2).collect(), ..unplaced.clone() };
    let mut prone = stored.clone();
    prone.hu.chunks_mut(volume.shape[1] * volume.shape[2]).for_each(<[i16]>::reverse);

    let (axial, turned) = ("[1, 0, 0, 0, 1, 0]", "[-1, 0, 0, 0, -1, 0]");
    let cases = [
        ("train_1_a_1", "train_fixed", &volume, axial),
        ("train_2_a_1", "train", &stored, axial),
        ("train_3_a_1", "train", &prone, turned),
        // Somebody rescaled this one in place.
        ("train_4_a_1", "train", &unplaced, axial),
    ];
    let mut metadata = METADATA.to_owned();
    for (name, top, volume, orientation) in cases {
        volume.write_nifti(&place(root, top, name)).unwrap();
        metadata +=
            &format!("\n{name}.nii.gz,036Y,\"{orientation}\",\"[{dx}, {dy}]\",-8192,0.5,{dz}");
    }
    // Where both are there, the corrected one is read.
    place(root, "train", "train_1_a_1");
    write(&root.join("metadata/train_metadata.csv"), metadata);
    tables(root, ["train", "train"], &cases.map(|case| case.0));

    let cache = Cache::open(&root.join("cache"), &GRID);
    let (prepared, unusable) = cache.prepare(Dataset::open(root, 0).unwrap().train);
    assert_reasons(&unusable, &[]);
    assert_eq!(prepared.len(), 4);
    for prepared in &prepared {
        assert_as_served(&cache.load(prepared).unwrap(), &volume, &GRID);
        assert_eq!(prepared.facts.age_years, Some(36.0));
    }
}

#[test]
fn each_unusable_volume_has_its_reason() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let names = [1, 2, 3, 4, 5, 6, 1].map(|patient| format!("train_{patient}_a_1"));
    tables(root, ["train", "train"], &[&names[..], &["scan".into()]].concat());
    for (index, top) in
        [(0, "train_fixed"), (1, "train_fixed"), (2, "train_fixed"), (3, "train"), (4, "train")]
    {
        place(root, top, &names[index]);
    }
    write(
        &root.join("metadata/no_chest_train.txt"),
        "train/train_2/train_2_a/train_2_a_1.nii.gz\r\n",
    );
    write(
        &root.join("metadata/train_metadata.csv"),
        format!(
            "{METADATA}\ntrain_3_a_1.nii.gz,,,\"[1, 1]\",0,1,nan\ntrain_5_a_1.nii.gz,,,\"[1, 1]\",,1,1"
        ),
    );
    let dataset = Dataset::open(root, 0).unwrap();
    assert_eq!(ids(&dataset.train), ["train_1_a_1"]);
    assert_reasons(
        &dataset.unusable,
        &[
            ("train_2_a_1", "no chest"),
            ("train_3_a_1", "no ZSpacing"),
            ("train_4_a_1", "no row in the metadata"),
            ("train_5_a_1", "no RescaleIntercept"),
            ("train_6_a_1", "neither train_fixed nor train"),
            ("train_1_a_1", "repeats"),
            ("scan", "not of CT-RATE's form"),
        ],
    );
    let error = Dataset::open(&root.join("metadata"), 0).unwrap_err();
    assert!(error.to_string().contains("give CT-RATE's folder"), "{error}");
}
