//! Text in every character set of PS3.3 C.12.1.1.2, decoded for display only.

use dicom_core::dictionary::{DataDictionary, VirtualVr};
use dicom_core::{Tag, VR};
use dicom_dictionary_std::StandardDataDictionary;
use encoding_rs::Encoding;

const ESCAPE: u8 = 0x1B;

/// The sets that can fill the upper half of the code table (G1): the ISO-IR number, the escape
/// sequence that selects the set, and an encoding that contains it.
static UPPER_SETS: [(&str, &[u8], &Encoding); 14] = [
    ("100", b"-A", encoding_rs::WINDOWS_1252),
    ("101", b"-B", encoding_rs::ISO_8859_2),
    ("109", b"-C", encoding_rs::ISO_8859_3),
    ("110", b"-D", encoding_rs::ISO_8859_4),
    ("144", b"-L", encoding_rs::ISO_8859_5),
    ("127", b"-G", encoding_rs::ISO_8859_6),
    ("126", b"-F", encoding_rs::ISO_8859_7),
    ("138", b"-H", encoding_rs::ISO_8859_8),
    ("148", b"-M", encoding_rs::WINDOWS_1254),
    ("203", b"-b", encoding_rs::ISO_8859_15),
    ("166", b"-T", encoding_rs::WINDOWS_874),
    ("13", b")I", encoding_rs::SHIFT_JIS),
    ("149", b"$)C", encoding_rs::EUC_KR),
    ("58", b"$)A", encoding_rs::GBK),
];

/// The sets that can fill the lower half (G0).
#[derive(Clone, Copy, PartialEq)]
enum Lower {
    Ascii,
    JisX0208,
    JisX0212,
}

const LOWER_SETS: [(&[u8], Lower); 4] = [
    (b"(B", Lower::Ascii),
    (b"(J", Lower::Ascii),
    (b"$B", Lower::JisX0208),
    (b"$(D", Lower::JisX0212),
];

/// The value of `tag` without padding or control characters, unless that is empty. Only the
/// free-text VRs keep their line breaks.
pub fn decode(tag: Tag, value: &[u8], character_set: &[u8]) -> Option<String> {
    let terms = String::from_utf8_lossy(character_set).to_ascii_uppercase();
    // Terms are matched by their number, because the rest is often misspelt.
    let upper = terms.split('\\').find_map(|term| {
        let number = term.trim_end_matches([' ', '\0']).rsplit([' ', '_', '-', 'R']).next()?;
        UPPER_SETS.iter().find(|set| set.0 == number).map(|set| set.2)
    });
    let vr = StandardDataDictionary.by_tag(tag).map(|entry| entry.vr);
    let text = if terms.contains("GB18030") || terms.contains("GBK") {
        encoding_rs::GB18030.decode_without_bom_handling(value).0.into_owned()
    } else if terms.contains("192")
        || (upper.is_none() && !value.contains(&ESCAPE) && str::from_utf8(value).is_ok())
    {
        String::from_utf8_lossy(value).into_owned()
    } else {
        let is_name = vr == Some(VirtualVr::Exact(VR::PN));
        decode_iso_2022(value, upper.unwrap_or(encoding_rs::WINDOWS_1252), is_name)
    };
    let has_lines = matches!(vr, Some(VirtualVr::Exact(VR::ST | VR::LT | VR::UT)));
    let is_unwanted = |it: char| it.is_control() && !(has_lines && matches!(it, '\r' | '\n'));
    Some(text.replace(is_unwanted, " ").trim().to_owned()).filter(|text| !text.is_empty())
}

fn decode_iso_2022(mut rest: &[u8], initial: &'static Encoding, is_name: bool) -> String {
    let (mut lower, mut upper) = (Lower::Ascii, initial);
    let mut text = String::new();
    while let Some((&byte, after)) = rest.split_first() {
        rest = match (byte, after) {
            (ESCAPE, _) => {
                if let Some(set) = LOWER_SETS.iter().find(|set| after.starts_with(set.0)) {
                    lower = set.1;
                    &after[set.0.len()..]
                } else if let Some(set) = UPPER_SETS.iter().find(|set| after.starts_with(set.1)) {
                    upper = set.2;
                    &after[set.1.len()..]
                } else {
                    text.push(char::REPLACEMENT_CHARACTER);
                    after
                }
            }
            (0x80.., _) => {
                let (run, after) = rest.split_at(rest.iter().take_while(|b| !b.is_ascii()).count());
                text += &upper.decode_without_bom_handling(run).0;
                after
            }
            (0x21..=0x7E, [second, after @ ..]) if lower != Lower::Ascii => {
                // EUC-JP is the same two bytes with their top bits set, after 8F for JIS X 0212.
                let euc = [0x8F, byte | 0x80, second | 0x80];
                let euc = &euc[usize::from(lower == Lower::JisX0208)..];
                text += &encoding_rs::EUC_JP.decode_without_bom_handling(euc).0;
                after
            }
            _ => {
                // A delimiter restores the first set (PS3.5 6.1.2.5.3).
                if byte.is_ascii_control() || byte == b'\\' || (is_name && b"^=".contains(&byte)) {
                    upper = initial;
                }
                text.push(byte.into());
                after
            }
        };
    }
    text
}
