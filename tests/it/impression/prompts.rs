//! Prompts, tokens and numbering.

use std::iter::repeat_n;

use ctscribe::impression::{Case, Tokens, numbered};
use itertools::{Itertools, chain};

fn long_case(findings_words: usize, indication_words: usize) -> Case {
    Case {
        description: "CT CHEST".into(),
        radiologist: "James".into(),
        findings: (1..=findings_words).map(|it| format!("f{it}")).join("\n"),
        indication: (1..=indication_words).map(|it| format!("i{it}")).join(" "),
    }
}

fn within(words: usize) -> impl Fn(&str) -> anyhow::Result<bool> {
    move |prompt| Ok(prompt.split(' ').count() <= words)
}

#[test]
fn the_prompt_is_the_papers_on_one_line() {
    assert_eq!(
        long_case(2, 1).prompt(within(10)).unwrap(),
        "Description: CT CHEST Radiologist: James Findings: f1 f2 Indication: i1"
    );
}

#[test]
fn the_findings_give_way_and_the_indication_only_if_it_must() {
    let cut =
        |findings, indication, room| long_case(findings, indication).prompt(within(room)).unwrap();
    assert_eq!(cut(500, 100, 200), long_case(93, 100).whole_prompt());
    assert_eq!(cut(500, 500, 200), long_case(50, 143).whole_prompt());
    assert_eq!(cut(5, 500, 200), long_case(5, 188).whole_prompt());
    assert!(long_case(5, 5).prompt(within(5)).is_err());
}

#[test]
fn any_list_is_numbered_alike() {
    for list in [
        "1. Mass of 2.5 cm. 2. Effusion.",
        "1.Mass of 2.5 cm.\n2.Effusion.",
        "1) Mass of\n2.5 cm.\r\n2) Effusion.",
        "(1) Mass of 2.5 cm. (2) Effusion.",
        "[3] Mass of 2.5 cm.[1]Effusion.",
        "- Mass of 2.5 cm.\n- Effusion.",
        "• Mass of 2.5 cm. • Effusion.",
        "\" Mass of 2.5 cm.\"Effusion.",
        "Mass of 2.5 cm.\n\nEffusion.\n",
    ] {
        assert_eq!(numbered(list), "[1] Mass of 2.5 cm. [2] Effusion.", "{list:?}");
    }
    for prose in ["Mass. Score: 2. Effusion.", "Score: 1. Effusion.", "A \"halo\" sign."] {
        assert_eq!(numbered(prose), format!("[1] {prose}"));
    }
    assert_eq!(numbered(" \n"), "");
}

#[test]
fn a_name_matches_however_it_is_written() {
    let names = [
        ("Family^One", "Robert"),
        ("Family^Two^B", "John"),
        ("D'Other", "David"),
        ("模型", "Paul"),
    ];
    let radiologists = names.into_iter().map(|(name, token)| (name.into(), token.into())).collect();
    let tokens = Tokens { default: "James".into(), radiologists };
    for (name, token) in [
        ("FAMILY^ONE^^^", "Robert"),
        ("family^one^x^Dr.^M.D.", "Robert"),
        ("Dr. One Family", "Robert"),
        ("Family, Two", "John"),
        ("DOTHER^ANY", "David"),
        ("Mokei=模型", "Paul"),
        ("robert", "Robert"),
        ("Family", "James"),
        ("Family^Three", "James"),
        ("Else^Robert", "James"),
        ("^^", "James"),
    ] {
        assert_eq!(tokens.of(name), token, "{name}");
    }
}

#[test]
fn only_those_with_enough_reports_get_a_token() {
    let frequent = || chain!(repeat_n("B^b", 3), repeat_n("A^a", 2), repeat_n("a, A", 2));
    let tokens = Tokens::assign(chain!(frequent(), ["C"]), 3);
    assert_eq!(["A^A", "B^B", "C"].map(|it| tokens.of(it)), ["Robert", "John", "Robert"]);
    let tokens = Tokens::assign(chain!(frequent(), ["C", "D", ""]), 3);
    assert_eq!(["A^A", "B^B", "C"].map(|it| tokens.of(it)), ["Robert", "John", "James"]);
    let many = (0..300).map(|it| format!("Reader {it}")).collect_vec();
    let tokens = Tokens::assign(many.iter().map(String::as_str), 1);
    assert!(tokens.radiologists.values().chain([&tokens.default]).all_unique());
}
