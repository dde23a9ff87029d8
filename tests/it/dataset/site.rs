//! A site's own table.

use std::path::Path;

use ctscribe::dataset::Dataset;
use ctscribe::label::Label;
use itertools::Itertools;

use super::*;

/// Opens a table in a folder that has the empty files `0.nii` and so on.
fn open(folder: &Path, files: usize, table: &str) -> anyhow::Result<Dataset> {
    (0..files).for_each(|index| write(&folder.join(format!("{index}.nii")), ""));
    write(&folder.join("scans.csv"), table);
    Dataset::open(&folder.join("scans.csv"), 0)
}

#[test]
fn labels_come_from_their_columns_or_else_from_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let (hernia, none) = (label_cells(Label::HiatalHernia), ",".repeat(17));
    let table = format!(
        "Path,Split,Findings,Impression,{}\n\
         0.nii,train,Small left pleural effusion.,,{hernia}\n\
         .\\1.nii,Train,No pleural effusion.,Emphysema.,{none}\n\
         2.nii,train,,,{}\n",
        label_names(),
        hernia.replace('1', "TRUE").replace('0', "0.0"),
    );
    let train = open(folder.path(), 3, &table).unwrap().train;
    let expected = [[Label::HiatalHernia], [Label::Emphysema], [Label::HiatalHernia]];
    assert_eq!(train.iter().map(present).collect_vec(), expected);

    let error = open(folder.path(), 1, "path,report,Emphysema\n0.nii,Clear.,1").unwrap_err();
    assert!(format!("{error:#}").contains("all 18"), "{error:#}");
}

#[test]
fn a_patient_keeps_one_split_as_the_table_grows() {
    let folder = tempfile::tempdir().unwrap();
    let rows = (0..600).map(|scan| format!("{scan}.nii,P{},Clear.", scan % 300)).collect_vec();
    let table = |rows: &[String]| format!("path,patient,report\n{}", rows.iter().join("\n"));
    let all = open(folder.path(), 600, &table(&rows)).unwrap();
    let some = open(folder.path(), 0, &table(&rows[200..400])).unwrap();
    for (all, some, sizes) in [
        (all.train, some.train, 440..520),
        (all.valid, some.valid, 36..90),
        (all.test, some.test, 36..90),
    ] {
        assert!(sizes.contains(&all.len()), "{}", all.len());
        assert!(all.iter().counts_by(|it| &it.patient).values().all(|&scans| scans == 2));
        assert!(some.iter().all(|sample| all.contains(sample)));
    }
}

#[test]
fn a_stated_split_holds_for_the_whole_patient() {
    let folder = tempfile::tempdir().unwrap();
    let table = "path,patient,split,report\n0.nii,A,,Clear.\n1.nii,A,test,Clear.\n";
    assert_eq!(ids(&open(folder.path(), 3, table).unwrap().test), ["0.nii", "1.nii"]);
    let error = open(folder.path(), 0, &format!("{table}2.nii,A,train,Clear.")).unwrap_err();
    assert!(error.to_string().contains("lines 3 and 4"), "{error}");
}

#[test]
fn dicom_names_the_patient_where_the_table_does_not() {
    let folder = tempfile::tempdir().unwrap();
    for (name, seed, series) in [("a", 1, 1), ("b", 1, 2), ("c", 2, 1)] {
        let phantom = Phantom { series, slices: 2, size: 8, ..phantom(seed) };
        phantom.write(&folder.path().join(name)).unwrap();
    }
    let table = "path,split,report\na,test,Clear.\nb,,Clear.\nc,valid,Clear.";
    let dataset = open(folder.path(), 0, table).unwrap();
    assert_eq!((ids(&dataset.test), ids(&dataset.valid)), (vec!["a", "b"], vec!["c"]));
}

#[test]
fn each_unusable_row_has_its_line_and_reason() {
    let folder = tempfile::tempdir().unwrap();
    let table = "path;patient;split;age;contrast;report\n\
        0.nii;A;train;61,5;no;Clear.\n\
        ./0.nii;A;train;;;Clear.\n\
        gone;B;train;;;Clear.\n\
        ;C;train;;;Clear.\n\
        1.nii;;train;;;Clear.\n\
        2.nii;D;holdout;;;Clear.\n\
        3.nii;E;train;old;;Clear.\n\
        4.nii;F;train;;oral;Clear.\n\
        5.nii;G;train;;;\n";
    let dataset = open(folder.path(), 6, table).unwrap();
    assert_eq!(ids(&dataset.train), ["0.nii"]);
    assert_reasons(
        &dataset.unusable,
        &[
            ("./0.nii", "line 3: line 2 has the same scan"),
            ("gone", "line 4: cannot find"),
            ("", "line 5: its path is empty"),
            ("1.nii", "line 6: its patient"),
            ("2.nii", "line 7: its split"),
            ("3.nii", "line 8: its age"),
            ("4.nii", "line 9: contrast"),
            ("5.nii", "line 10: it has neither"),
        ],
    );
}
