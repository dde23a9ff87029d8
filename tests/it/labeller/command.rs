//! `ctscribe label`.

use std::process::{Command, Output};

use ctscribe::label::Label::{self, *};
use itertools::Itertools;

use super::tables::saved;

pub fn label(table: &str, options: &[&str]) -> Output {
    let file = saved(table);
    let mut command = Command::new(env!("CARGO_BIN_EXE_ctscribe"));
    command.arg("label").arg(file.path()).args(options).output().unwrap()
}

pub fn row(id: &str, labels: &[Label]) -> String {
    format!("{id},{}", Label::ALL.map(|it| u8::from(labels.contains(&it))).iter().join(","))
}

#[test]
fn findings_and_impressions_are_read_together() {
    let output = label(
        "VolumeName,ClinicalInformation_EN,Findings_EN,Impressions_EN\n\
         007,Nodule,Emphysema. No,Cardiomegaly\n\
         =A1,,No nodule.,Not given.\n\
         \"a,b\",,Not given.,\n",
        &[],
    );
    assert!(output.status.success());
    assert_eq!(
        String::from_utf8(output.stdout).unwrap().lines().collect_vec(),
        [
            format!("VolumeName,{}", Label::ALL.iter().join(",")),
            row("007", &[Cardiomegaly, Emphysema]),
            row("'=A1", &[]),
            row("\"a,b\"", &[]),
        ]
    );
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(warnings.lines().exactly_one().unwrap().contains("line 4 has no report"));
}

#[test]
fn a_bad_table_prints_no_rows() {
    let output = label("id,findings\n1,Emphysema\n2,a,b\n", &[]);
    assert!(!output.status.success() && output.stdout.is_empty());
    assert!(String::from_utf8(output.stderr).unwrap().contains("line 3"));
}
