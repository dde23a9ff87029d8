//! Other people's software reads our objects.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ctscribe::label::Label;
use ctscribe::model::Assessment;
use ctscribe::report::Draft;
use ctscribe::sr::{self, Kind};
use dicom_dictionary_std::tags;
use itertools::Itertools;
use serde_json::json;
use tempfile::TempDir;

use super::fixtures::{
    POSITIVES, SCRIPTS, assessed, bytes, draft, draft_of, not_assessed, parse, second_stamp, stamp,
};

/// A draft, and the folder that holds it as every kind of object.
struct Case {
    draft: Draft,
    name: &'static str,
    folder: PathBuf,
}

impl Case {
    fn path(&self, kind: Kind) -> PathBuf {
        self.folder.join(format!("{kind}.dcm"))
    }

    /// The validators take the second byte of 乗 for a backslash, and so find two names.
    fn excuses(&self, complaint: &str) -> bool {
        self.name.contains('乗') && complaint.contains("PatientName")
    }
}

fn cases() -> (TempDir, Vec<Case>) {
    let mut bare = draft_of(not_assessed());
    bare.source.attributes.clear();
    let mut oddly_named = assessed(&Label::ALL, &["\0\x1b\\"]);
    if let Assessment::Assessed { model, .. } = &mut oddly_named {
        model.name = "modèle\\\n".repeat(20);
    }
    let mut drafts = vec![
        (draft(), "Phantom^Chest", second_stamp()),
        (draft_of(assessed(&[], &[])), "Phantom^Chest", stamp()),
        (draft_of(oddly_named), "Phantom^Chest", stamp()),
        (bare, "", stamp()),
    ];
    drafts.extend(SCRIPTS.iter().map(|script| (script.draft(), script.name, stamp())));

    let root = TempDir::new().unwrap();
    let cases = drafts.into_iter().enumerate().map(|(index, (draft, name, stamp))| {
        let case = Case { draft, name, folder: root.path().join(index.to_string()) };
        fs::create_dir(&case.folder).unwrap();
        for kind in Kind::ALL {
            fs::write(case.path(kind), sr::encode(kind, &case.draft, &stamp).unwrap().bytes)
                .unwrap();
        }
        case
    });
    let cases = cases.collect();
    (root, cases)
}

/// What a command that must succeed prints: its output, then its errors.
fn run(command: &mut Command) -> [String; 2] {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let printed =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}\n{}", printed.concat());
    printed
}

#[test]
#[ignore = "needs dicom3tools"]
fn dciodvfy_finds_no_error() {
    let iods = ["EnhancedSR", "BasicTextSR", "Comprehensive3DSR", "SCImage", "EncapsulatedPDF"];
    let (_root, cases) = cases();
    for (case, (kind, iod)) in cases.iter().cartesian_product(Kind::ALL.into_iter().zip(iods)) {
        let output = Command::new("dciodvfy").arg(case.path(kind)).output().expect("dciodvfy runs");
        let said = String::from_utf8_lossy(&output.stderr);
        let mut errors = said.lines().filter(|line| line.contains("Error") && !case.excuses(line));
        assert!(
            said.lines().any(|line| line == iod) && errors.next().is_none(),
            "{} {kind}\n{said}",
            case.name
        );
    }
}

#[test]
#[ignore = "needs dcmtk"]
fn dsrdump_reads_the_reports() {
    let (_root, cases) = cases();
    for (case, kind) in
        cases.iter().cartesian_product([Kind::Narrative, Kind::BasicText, Kind::Measurements])
    {
        let [tree, warnings] = run(Command::new("dsrdump").arg("+Pl").arg(case.path(kind)));
        // DCMTK says that it cannot check values in most character sets.
        let is_expected = |line: &str| {
            line.replace(' ', "").contains("SpecificCharacterSet") || case.excuses(line)
        };
        assert!(warnings.lines().all(is_expected), "{} {kind}\n{warnings}", case.name);
        assert!(
            tree.contains("AI draft, not reviewed") && tree.contains("1 mm in-plane Gaussian"),
            "{tree}"
        );
    }
}

#[test]
#[ignore = "needs Python with highdicom"]
fn highdicom_returns_the_text_the_findings_and_the_measurements() {
    let (_root, cases) = cases();
    for Case { draft, name, folder } in &cases {
        let expected = json!({"patient_name": name, "report": draft.report});
        fs::write(folder.join("expected.json"), expected.to_string()).unwrap();
    }
    let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python/check_reports.py");
    let [said, _] =
        run(Command::new(python).arg(script).args(cases.iter().map(|case| &case.folder)));
    assert_eq!(said.trim(), format!("{} reports are as expected", cases.len()));
}

#[test]
#[ignore = "needs pixelmed-apps"]
fn pixelmed_finds_the_templates_followed() {
    // The validator's style sheet is past the JDK's default limits on XPath expressions.
    let limits = ["ExprOpLimit", "ExprGrpLimit", "TotalOpLimit"]
        .map(|name| format!("-Djdk.xml.xpath{name}=0"));
    let (_root, cases) = cases();
    for (kind, template) in [(Kind::Narrative, "TID_2000"), (Kind::Measurements, "TID_1500")] {
        let mut validator = Command::new("DicomSRValidator");
        let said =
            run(validator.env("JAVA_TOOL_OPTIONS", limits.join(" ")).arg(cases[0].path(kind)))
                .concat();
        assert!(
            said.contains(&format!("Found Root Template {template}")) && !said.contains("Error"),
            "{said}"
        );
    }
}

/// The text of each page of a draft's PDF, with single spaces.
fn pdf_pages(draft: &Draft) -> Vec<String> {
    let object = parse(&bytes(Kind::Pdf, draft));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, object.element(tags::ENCAPSULATED_DOCUMENT).unwrap().to_bytes().unwrap())
        .unwrap();
    // The area is the page less its right margin, so text that overran would be missed.
    let area = ["-layout", "-enc", "UTF-8", "-x", "0", "-y", "0", "-W", "540", "-H", "790"];
    let [text, errors] = run(Command::new("pdftotext").args(area).arg(file.path()).arg("-"));
    assert_eq!(errors, "");
    text.split_terminator('\x0c').map(|page| page.split_whitespace().join(" ")).collect()
}

#[test]
#[ignore = "needs poppler-utils"]
fn poppler_finds_every_line_in_the_pdf_and_the_patient_on_every_page() {
    let mut draft = SCRIPTS[0].draft();
    for (positives, pages) in [(&POSITIVES[..], 1), (&Label::ALL[..], 2)] {
        draft.report = draft_of(assessed(positives, &[])).report;
        draft.report.facts.indication = "Dyspnée :) \\ WWW mmm @@@ ".repeat(8).trim().to_owned();
        let found = pdf_pages(&draft);
        assert_eq!(found.len(), pages);
        for page in &found {
            assert!(
                page.starts_with(
                    "Chest CT: AI draft, not reviewed Patient: Fantôme, Thorax ID: P-0001"
                ),
                "{page}"
            );
        }
        for line in draft.report.to_string().lines().filter(|line| line.starts_with(' ')) {
            assert!(found.iter().any(|page| page.contains(line.trim())), "{line}\n{found:?}");
        }
        let text = found.concat();
        let headings = ["Impression 1.", "Findings", "Measurements", "Indication", "Technique"];
        assert!(headings.map(|heading| text.find(heading).unwrap()).is_sorted(), "{text}");
    }
}
