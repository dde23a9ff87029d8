//! `ctscribe impression`.

use std::process::{Command, Output};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::labeller::tables::saved;

const RANDOM_MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/seq2seq/bart");

fn impression(table: &str, options: &[&str]) -> Output {
    let file = saved(table);
    let mut command = Command::new(env!("CARGO_BIN_EXE_ctscribe"));
    command
        .arg("impression")
        .arg(file.path())
        .args(options)
        .env_remove("RUST_LOG")
        .output()
        .unwrap()
}

fn lines(output: &Output) -> Vec<Value> {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().try_collect().unwrap()
}

#[test]
fn with_no_model_each_row_gets_its_list_as_safe_csv() {
    let output = impression(
        "id,findings\n=A1,\"Emphysema, mild. No mass. Impression: Pneumonia.\"\n007,Not given.\n",
        &[],
    );
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        "id,impression,source,why,objection,generated\n\
         '=A1,\"[1] Emphysema, mild.\",list,no-model,,\n\
         007,,list,no-findings,,\n"
    );
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(
        log.contains("1 of 2 rows have an Impression") && log.contains("line 3 has no findings")
    );
}

#[test]
fn json_has_the_prompt_and_rows_keep_their_order() {
    let rows = (0..100).map(|it| format!("{it},A {it} mm mass.,Cough\n")).join("");
    let lines = lines(&impression(&format!("id,findings,indication\n{rows}"), &["--json"]));
    assert_eq!(lines.len(), 100);
    assert_eq!(
        lines[99],
        json!({
            "id": "99",
            "prompt": "Description: Radiologist: Findings: A 99 mm mass. Indication: Cough",
            "generated": null,
            "impression": "[1] A 99 mm mass.",
            "source": "list",
            "why": "no-model",
            "objection": null,
        })
    );
}

#[test]
fn a_model_that_writes_nonsense_is_shown_and_not_used() {
    let long = "Emphysema. ".repeat(200);
    let table = format!("findings,radiologist,indication\n,Mark,\n{long},Paul,Cough\nA mass.,,\n");
    let lines = lines(&impression(&table, &["--json", "--model", RANDOM_MODEL]));
    assert_eq!((&lines[0]["why"], &lines[0]["generated"]), (&json!("no-findings"), &Value::Null));
    for (line, token, list) in
        [(&lines[1], "Paul", "[1] Emphysema."), (&lines[2], "James", "[1] A mass.")]
    {
        assert!(
            line["prompt"].as_str().unwrap().contains(&format!("Radiologist: {token} Findings: "))
        );
        assert!(line["generated"].is_string() && line["objection"].is_string());
        assert_eq!((&line["impression"], &line["source"]), (&json!(list), &json!("list")));
    }
}

#[test]
fn a_bad_table_or_model_prints_no_rows() {
    let empty = tempfile::tempdir().unwrap();
    for (table, options, message) in [
        ("id,text\n1,A mass.\n", &[][..], "no column named report_text"),
        ("findings\nA mass.\n", &["--model", empty.path().to_str().unwrap()], "has no config.json"),
    ] {
        let output = impression(table, options);
        assert!(!output.status.success() && output.stdout.is_empty());
        assert!(String::from_utf8(output.stderr).unwrap().contains(message));
    }
}
