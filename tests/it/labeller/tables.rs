//! Tables as people save them.

use ctscribe::table::{self, Error, Table};
use tempfile::NamedTempFile;

const NAMES: &[&str] = &["report_text", "findings"];

pub fn saved(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

/// Each row's line, first cell and text.
fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<(usize, String, String)>, Error> {
    let table = Table::open(saved(bytes).path(), NAMES)?;
    let (id, text) = (table.first_column(), table.column(NAMES)?);
    Ok(table.rows().iter().map(|it| (it.line, it.get(id).into(), it.get(text).into())).collect())
}

#[test]
fn every_way_to_save_a_table_reads_the_same() {
    let plain = "id,report_text\né1,\"a, b; \"\"c\"\"\nd\"\n2,e\n";
    let utf_16 = || "\u{feff}".encode_utf16().chain(plain.encode_utf16());
    let with = |separator| {
        plain
            .replace(",r", &format!("{separator}r"))
            .replace("1,", &format!("1{separator}"))
            .replace("2,", &format!("2{separator}"))
    };
    let texts = [
        plain.to_owned(),
        with(';'),
        with('\t'),
        with('|'),
        plain.trim_end().to_owned(),
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace("report_text", " Report Text "),
        plain.replace("report_text", "FINDINGS"),
        format!("\u{feff}{plain}"),
        format!("Findings\n\nExported today, by ward\n{plain}"),
        format!("sep=;\n{}", with(';')),
        format!("{plain},\n\n , \n"),
        plain.replace("2,e", "id,report_text\n2,e,,"),
        ",id,report_text\n,é1,\"a, b; \"\"c\"\"\nd\"\n,2,e\n".to_owned(),
    ];
    let encoded = [
        plain.chars().map(|it| it as u8).collect(),
        utf_16().flat_map(u16::to_le_bytes).collect(),
        utf_16().flat_map(u16::to_be_bytes).collect(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let rows = read(&bytes).unwrap();
        let cells = Vec::from_iter(rows.iter().map(|it| (it.1.as_str(), it.2.as_str())));
        assert_eq!(cells, [("é1", "a, b; \"c\"\nd"), ("2", "e")], "{}", bytes.escape_ascii());
    }
}

#[test]
fn rows_know_their_lines() {
    let rows = read("Title\r\nid,findings\r\n\r\n\r\n1,\"a\r\nb\"\r\n,\r\n2,c").unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|it| it.0)), [5, 8]);
}

#[test]
fn a_single_column_keeps_its_commas() {
    assert_eq!(read("findings\na, b\n").unwrap()[0].2, "a, b");
    assert_eq!(read("findings\n\"a, b\"\nc; d\n").unwrap()[1].2, "c; d");
}

#[test]
fn a_table_that_could_be_misread_is_refused_without_quoting_it() {
    for (text, cause) in [
        ("", "no column named report_text or findings"),
        ("id,notes\n1,SECRET\n", "no column named report_text or findings"),
        ("findings,Findings\nSECRET,b\n", "two columns are named findings"),
        ("id,findings\n1,a\n2,SECRET, b\n", "line 3 has 3 cells and the header has 2"),
        ("id,findings\n1,a\nSECRET\n", "line 3 has 1 cells and the header has 2"),
        ("id,findings\n1,\"SECRET\n2,b\n", "quote in the row at line 2 is not closed"),
        ("id,findings\n1,\"SECRET\n2,\"b\"\n3,c\n", "quote in the row at line 2 is not closed"),
        ("PK\x03\x04\0\0SECRET", "not CSV text"),
    ] {
        let message = read(text).unwrap_err().to_string();
        assert!(message.contains(cause) && !message.contains("SECRET"), "{message}");
    }
}

#[test]
fn formulas_are_made_inert_and_ids_are_kept() {
    for id in ["007", "train_1_a_1.nii.gz", "1.2.840", "-12", "+4420", "A-1", "a=b", "é", ""] {
        assert_eq!(table::inert(id), id);
    }
    for formula in ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1"] {
        assert_eq!(table::inert(formula), format!("'{formula}"));
    }
    assert_eq!(table::inert("a;=1\t@b"), "a;'=1\t'@b");
}
