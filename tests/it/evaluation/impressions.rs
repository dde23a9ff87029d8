//! `ctscribe evaluate impression`.

use std::fs;
use std::process::Command;

use ctscribe::impression::extract;
use itertools::Itertools;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::texts::fixture_model;

const REPORTS: &str = "accession,patient,findings,impression,draft
a,1,There is emphysema. The heart is normal.,[1] There is emphysema.,[1] There is emphysema.
=b,1,A nodule is seen in the left lung.,Left lung nodule.,A nodule is seen in the right lung.
c,2,The heart is enlarged.,=Cardiomegaly.,
<d>,3,There is a pleural effusion.,,Effusion.
";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("reports.csv", REPORTS);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Its output, or its error. A word that starts with `@` is a model among the fixtures.
    fn ctscribe(&self, words: &str) -> Result<String, String> {
        let word = |it: &str| it.strip_prefix('@').map_or(it.into(), fixture_model);
        let mut command = Command::new(env!("CARGO_BIN_EXE_ctscribe"));
        // The node's bundle is not an Impression's model.
        command.env("CTSCRIBE_MODEL", "bundle").args(words.split_whitespace().map(word));
        super::command::outcome(command.current_dir(&self.0))
    }

    fn evaluate(&self, options: &str) -> Result<String, String> {
        self.ctscribe(&format!("evaluate impression reports.csv {options}"))
    }

    fn json(&self, options: &str) -> Value {
        serde_json::from_str(&self.evaluate(&format!("--json {options}")).unwrap()).unwrap()
    }

    fn column(&self, name: &str) -> Vec<String> {
        let mut csv = csv::Reader::from_path(self.0.path().join("out/rows.csv")).unwrap();
        let at = csv.headers().unwrap().iter().position(|it| it == name).unwrap();
        csv.records().map(|row| row.unwrap()[at].into()).collect()
    }
}

#[test]
fn a_column_is_judged_and_written_down() {
    let folder = Folder::new();
    let printed = folder.evaluate("--column draft --out out").unwrap();
    for part in [
        "the column draft of reports.csv, against those of reports.csv: 3 reports, 2 patients, 1 left out",
        "In 1 of 3, the generated Impression is empty.",
        "Refused 1 of the generated: adds or moves a side",
    ] {
        assert!(printed.contains(part), "{printed}");
    }
    assert_eq!(folder.column("id"), ["a", "'=b", "c"]);
    assert_eq!(folder.column("reference")[2], "'=Cardiomegaly.");
    assert_eq!(folder.column("rouge_l"), ["1", &(2.0 / 11.0).to_string(), "0"]);
    assert_eq!(
        folder.column("guard"),
        ["passed", "adds or moves a side", "is empty, cut short or garbled"]
    );
    assert_eq!(
        folder.read("out/left-out.csv"),
        "id,reason\n<d>,line 5 has no Impression to compare with\n"
    );

    let results: Value = serde_json::from_str(&folder.read("out/evaluation.json")).unwrap();
    assert_eq!(results, folder.json("--column draft"));
    assert_eq!(results["guard"]["faults"], json!({"malformed": 1, "adds-side": 1}));
    assert_eq!(results["deauville"], Value::Null);
    let page = folder.read("out/evaluation.html");
    assert!(page.contains("ROUGE-L</th><td>0.394") && page.contains("&#60;d&#62;"), "{page}");
    for absent in ["<script", "href", "NaN", "emphysema"] {
        assert!(!page.contains(absent), "{absent}");
    }
}

#[test]
fn what_the_impression_command_prints_is_judged_as_if_it_were_run() {
    let folder = Folder::new();
    for model in ["", "--model @seq2seq/bart"] {
        let run = folder.json(&format!("{model} --out out"));
        for format in ["", "--json"] {
            let printed = folder.ctscribe(&format!("impression reports.csv {model} {format}"));
            folder.write("printed", &printed.unwrap());
            let read = folder.json("--generated printed");
            assert_eq!((&read["metrics"], &read["guard"]), (&run["metrics"], &run["guard"]));
        }
        assert_eq!(folder.json("--generated out/rows.csv")["metrics"], run["metrics"]);
        assert_eq!(run["guard"]["generated"]["count"], if model.is_empty() { 3 } else { 0 });
    }
}

#[test]
fn a_file_is_matched_by_id_or_else_in_order() {
    let folder = Folder::new();
    for (file, expected) in [
        ("key;Generated\nc;Three\nx;Stray\na;One\n", &["One", "Three"][..]),
        ("generated,id\nTwo,'=b\n", &["Two"]),
        ("impression\nOne\nTwo\nThree\nFour\n", &["One", "Two", "Three"]),
        ("\u{feff}{\"id\": \"c\", \"prediction\": \"Three\"}\r\n\r\n", &["Three"]),
    ] {
        folder.write("file", file);
        folder.evaluate("--generated file --out out").unwrap();
        assert_eq!(folder.column("generated"), expected);
    }
}

#[test]
fn the_guard_can_come_first_and_the_numbers_can_count() {
    let folder = Folder::new();
    let results = folder.json("--column draft --guarded --out out");
    assert_eq!(results["guard"]["generated"]["count"], 1);
    assert_eq!(folder.column("generated")[1], extract("A nodule is seen in the left lung."));
    assert_eq!(folder.column("guard")[1], "adds or moves a side");

    folder.write(
        "reports.csv",
        "findings,impression,generated\nx,1. Mass. 2. Cyst.,[1] Fluid. [2] Air.",
    );
    let rouge = |options| folder.json(options)["metrics"]["rouge_1"]["value"].as_f64();
    assert_eq!(["", "--as-written"].map(rouge), [Some(0.0), Some(0.5)]);
}

#[test]
fn readers_are_columns_or_rows() {
    let folder = Folder::new();
    for (table, options) in [
        ("accession,A,B,remark\nc,1,5,poor\na,5,NA,\n=b,2.5,1,\n", ""),
        ("year;ID;B;A\n2020;a;;5\n2021;'=b;1;2,5\n2022;c;5;1\n", "--reader A --reader B"),
        ("id,reader,score\na,A,5\n=b,B,1\n=b,A,2.5\nc,a.,1\nc,B,5\nother,A,1\n", ""),
    ] {
        folder.write("readers.csv", table);
        let results = folder.json(&format!("--column draft --readers readers.csv {options}"));
        assert_eq!(results["readers"], json!({"A": 3, "B": 2, "the readers' mean": 3}));
        let spearman = &results["metrics"]["rouge_l"]["spearman"];
        let values = ["A", "B", "the readers' mean"].map(|it| spearman[it]["value"].clone());
        assert_eq!(json!(values), json!([1.0, -1.0, 0.5]));
    }
}

#[test]
fn scorers_and_deauville_scores_reach_every_output() {
    let folder = Folder::new();
    folder.write(
        "reports.csv",
        "findings,impression,generated\nAvid node (DS 4).,Deauville 4.,Deauville IV\nNone.,DS 1,DS 2\n",
    );
    let scorers = "--bertscore @roberta --bertscore-layer 3 --bartscore @seq2seq/t5 --bartscore @seq2seq/bart";
    let printed = folder.evaluate(&format!("{scorers} --out out")).unwrap();
    for part in [
        "BERTScore, roberta layer 3",
        "BARTScore, t5",
        "BARTScore, bart",
        "linear weights",
        "In 1 of 2, the findings give",
    ] {
        assert!(
            printed.contains(part) && folder.read("out/evaluation.html").contains(part),
            "{part}"
        );
    }
    assert_eq!(folder.column("generated_deauville"), ["4", "2"]);
    let scores = ["bartscore", "bartscore_2_recall"].map(|it| folder.column(it)).concat();
    assert!(scores.iter().all_unique() && scores.iter().all(|it| it.parse::<f64>().unwrap() < 0.0));
}

#[test]
fn what_cannot_be_evaluated_is_an_error_that_says_why() {
    let folder = Folder::new();
    for (file, options, cause) in [
        ("", "--column other", "no column named other"),
        (
            "id,generated\nx,One\n",
            "--generated file",
            "no Impression in file has the id of a report",
        ),
        (
            "id,generated\na,One\na,Two\n",
            "--generated file",
            "the report at line 2 is not as often",
        ),
        ("generated\nOne\n", "--generated file", "1 Impressions for 4 reports"),
        ("id,generated\n<d>,One\n", "--generated file", "has no report to evaluate"),
        ("{\"id\": 1}", "--generated file", "no line has a text named generated"),
        ("{\"id\": 1", "--generated file", "at line 1"),
        ("id,A\na,4\nc,good\n", "--readers file", "for A: line 3 has a score that is no number"),
        ("id,A\na,4\na,5\n", "--readers file", "line 3 scores a report for the second time"),
        ("id,reader,score\na,A,4\nTotal,,4\n", "--readers file", "line 3 names no reader"),
        ("id,A\nx,4\n", "--readers file", "no reader's score has the id of a report"),
        ("id,A\na,good\n", "--readers file", "no column of numbers"),
        ("id,A\na,4\n", "--readers file --reader B", "no reader named B"),
        ("", "--bertscore @roberta", "choose one with --bertscore-layer"),
        ("", "--bertscore @roberta --bertscore-layer 4", "it has only 3 layers"),
        ("", "--bertscore @seq2seq/bart", "is not a RoBERTa's"),
        ("", "--bartscore @roberta", "cannot compute BARTScore"),
        ("", "--out file", "cannot write file/left-out.csv"),
    ] {
        folder.write("file", file);
        let error = folder.evaluate(options).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
