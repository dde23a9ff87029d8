//! `ctscribe train impression`, on generated reports in two styles.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use ctscribe::impression::{self, Case, Row, Tokens};
use ctscribe::label::Label;
use ctscribe::labeller;
use ctscribe::phantom::{Style, styled_reports};
use ctscribe::seq2seq::Seq2Seq;
use itertools::Itertools;

use super::{fixture, python, stdout};

fn write_table(path: &Path, rows: &[Row]) {
    impression::write_table(rows, fs::File::create(path).unwrap()).unwrap();
}

/// In a folder that has `reports.csv`.
fn train(folder: &Path, base: &Path, flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ctscribe"));
    command.current_dir(folder).args("train impression --data reports.csv --run run".split(' '));
    // Should a name be taken for the hub's, no request can be made of this.
    command.env("HF_ENDPOINT", "none:").env("XDG_CACHE_HOME", folder);
    command.arg("--base").arg(base).args(flags.split(' '));
    command
}

fn refusal(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_run_sets_reports_aside_gives_tokens_and_resumes() {
    let (scratch, base) = (tempfile::tempdir().unwrap(), fixture("bart"));
    let (folder, rows) = (scratch.path(), styled_reports(60, 1));
    // Each comes twice, as the reconstructions of one scan do.
    write_table(&folder.join("reports.csv"), &[&rows[..], &rows[..]].concat());
    let flags = "--epochs 2 --lora --min-reports 10 --max-validation 2";
    assert!(stdout(&mut train(folder, &base, flags)).contains("evaluate impression run/test.csv"));

    let tokens = fs::read(folder.join("run/model").join(Tokens::FILE)).unwrap();
    let tokens: Tokens = serde_json::from_slice(&tokens).unwrap();
    assert_eq!(
        Style::ALL.map(|it| tokens.find(it.radiologist()).unwrap()).iter().unique().count(),
        2
    );
    assert_eq!(fs::metadata(folder.join("run/test.csv")).unwrap().mode() & 0o077, 0);
    let aside = impression::read_table(&folder.join("run/test.csv")).unwrap();
    assert!((1..15).contains(&aside.len()));
    assert!(aside.iter().all(|it| {
        rows.iter().any(|row| (&row.case, &row.impression) == (&it.case, &it.impression))
    }));

    assert!(refusal(train(folder, &base, flags)).contains("run/model already exists"));
    stdout(train(folder, &base, flags).args(["--out", "again"]));
    let weights = |model: &str| fs::read(folder.join(model).join("model.safetensors")).unwrap();
    assert!(weights("again") == weights("run/model"));
    let mistyped = refusal(train(folder, Path::new("run/modle"), "--out other"));
    assert!(mistyped.contains("there is no folder run/modle"), "{mistyped}");
    let changed = refusal(train(folder, &base, &format!("{flags} --out other --split-seed 1")));
    assert!(changed.contains("a different table or split"), "{changed}");
}

#[test]
fn a_table_without_impressions_is_refused() {
    let scratch = tempfile::tempdir().unwrap();
    fs::write(scratch.path().join("reports.csv"), "findings\nA nodule.\n").unwrap();
    let error = refusal(train(scratch.path(), &fixture("bart"), "--epochs 1"));
    assert!(error.contains("0 distinct reports with both findings and an Impression"), "{error}");
}

#[test]
#[ignore = "needs Python with transformers"]
fn changing_only_the_token_changes_the_style_of_unseen_findings() {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, rows) = (scratch.path(), styled_reports(3000, 1));
    write_table(&folder.join("reports.csv"), &rows);
    let texts = rows.iter().flat_map(|it| {
        [&it.case.description, &it.case.findings, &it.case.indication]
            .into_iter()
            .chain(&it.impression)
    });
    fs::write(folder.join("words"), format!(" {}", texts.unique().join(" "))).unwrap();
    stdout(python("make_blank_bart.py").args([folder.join("words"), folder.join("blank")]));
    let flags = "--epochs 6 --batch 16 --learning-rate 4e-3 --dropout 0 --max-validation 24";
    stdout(&mut train(folder, &folder.join("blank"), flags));

    let folder = folder.join("run/model");
    let model = Seq2Seq::load(folder.to_str().unwrap(), Default::default()).unwrap();
    let tokens: Tokens =
        serde_json::from_slice(&fs::read(folder.join(Tokens::FILE)).unwrap()).unwrap();
    let seen: HashSet<_> = rows.iter().map(|it| &it.case.findings).collect();
    let unseen = styled_reports(400, 2)
        .into_iter()
        .map(|it| it.case)
        .filter(|it| !seen.contains(&it.findings));
    let unseen = unseen.take(100).collect_vec();
    assert_eq!(unseen.len(), 100);
    for style in Style::ALL {
        let prompt = |case: &Case| {
            Case { radiologist: tokens.of(style.radiologist()).into(), ..case.clone() }
                .whole_prompt()
        };
        let written = model.generate(&unseen.iter().map(prompt).collect_vec()).unwrap();
        let in_style = written
            .iter()
            .filter(|it| it.contains("The scan shows") == (style == Style::Narrative));
        let is_exact = |(text, case): &(&String, &Case)| {
            let present = labeller::labels(&case.findings);
            let labels =
                Label::ALL.into_iter().zip(present).filter_map(|(label, it)| it.then_some(label));
            **text == style.impression(&labels.collect_vec())
        };
        let (in_style, exact) =
            (in_style.count(), written.iter().zip(&unseen).filter(is_exact).count());
        println!(
            "{style:?}: of 100, {in_style} are in the style and {exact} are right to the letter"
        );
        assert!(in_style == 100 && exact >= 80, "{written:#?}");
    }
}
