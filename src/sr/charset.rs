//! Writes our text in the source's character set, which the object must keep for its copied names.
//!
//! dicom-rs cannot: it has no ISO 2022 switching. The sets are those of PS3.3 C.12.1.1.2.

use dicom_dictionary_std::tags;
use encoding_rs::{self as encodings, Encoding};

use super::header::raw_attribute;
use crate::series::Source;

const ESCAPE: u8 = 0x1b;

/// One character set besides ASCII.
#[derive(Clone, Copy, PartialEq)]
struct Set {
    /// An encoding that includes the set.
    encoding: &'static Encoding,
    /// What follows ESC to switch to it. It is empty for the sets that must stand alone.
    escape: &'static [u8],
}

impl Set {
    const JIS_X_0201: Self = Self { encoding: encodings::SHIFT_JIS, escape: b")I" };
    const JIS_X_0208: Self = Self { encoding: encodings::EUC_JP, escape: b"$B" };

    fn named(term: &str) -> Option<Self> {
        let (encoding, escape): (_, &[u8]) = match term.rsplit([' ', '_']).next()? {
            "100" => (encodings::WINDOWS_1252, b"-A"),
            "101" => (encodings::ISO_8859_2, b"-B"),
            "109" => (encodings::ISO_8859_3, b"-C"),
            "110" => (encodings::ISO_8859_4, b"-D"),
            "126" => (encodings::ISO_8859_7, b"-F"),
            "127" => (encodings::ISO_8859_6, b"-G"),
            "138" => (encodings::ISO_8859_8, b"-H"),
            "144" => (encodings::ISO_8859_5, b"-L"),
            "148" => (encodings::WINDOWS_1254, b"-M"),
            "166" => (encodings::WINDOWS_874, b"-T"),
            "203" => (encodings::ISO_8859_15, b"-b"),
            "13" => return Some(Self::JIS_X_0201),
            "87" => return Some(Self::JIS_X_0208),
            "149" => (encodings::EUC_KR, b"$)C"),
            "58" => (encodings::GBK, b"$)A"),
            "192" => (encodings::UTF_8, b""),
            "GB18030" => (encodings::GB18030, b""),
            "GBK" => (encodings::GBK, b""),
            _ => return None,
        };
        Some(Self { encoding, escape })
    }

    /// The character's bytes. The encodings add vendors' characters to the sets, which are left out.
    fn encode(self, character: char) -> Option<Vec<u8>> {
        let text = character.to_string();
        let (bytes, _, unmappable) = self.encoding.encode(&text);
        match (self.escape, bytes.as_ref()) {
            _ if unmappable => None,
            (b"", _)
            | ([b'-' | b')', _], [0xa0..=0xff])
            | ([b'$', b')', _], [0xa1..=0xfe, 0xa1..=0xfe]) => Some(bytes.into_owned()),
            (b"$B", &[row @ (0xa1..=0xa8 | 0xb0..=0xf4), cell]) => {
                Some(vec![row & 0x7f, cell & 0x7f])
            }
            _ => None,
        }
    }
}

/// What Specific Character Set allows.
pub(super) struct Charset {
    sets: Vec<Set>,
    /// The set for bytes over 127 at the start of a value, to which each value must return.
    initial: Option<Set>,
}

impl Charset {
    pub(super) fn of(source: &Source) -> Self {
        let terms = raw_attribute(source, tags::SPECIFIC_CHARACTER_SET).unwrap_or_default();
        let terms = String::from_utf8_lossy(terms);
        let sets: Vec<_> =
            terms.split('\\').map(|term| Set::named(term.trim_matches([' ', '\0']))).collect();
        match sets[0] {
            Some(set) if set.escape.is_empty() => Self { sets: vec![set], initial: Some(set) },
            first => Self {
                sets: sets.into_iter().flatten().filter(|set| !set.escape.is_empty()).collect(),
                // A two-byte set is never in force without its escape sequence.
                initial: first.filter(|set| !set.escape.starts_with(b"$")),
            },
        }
    }

    pub(super) fn is_utf8(&self) -> bool {
        self.initial.is_some_and(|set| set.encoding == encodings::UTF_8)
    }

    pub(super) fn can_encode(&self, text: &str) -> bool {
        text.chars().all(|character| self.is_basic(character) || self.find(character).is_some())
    }

    /// Encodes one line of text. A character that no set has becomes a question mark.
    pub(super) fn encode(&self, text: &str) -> Vec<u8> {
        let basic: &[u8] = if self.initial == Some(Set::JIS_X_0201) { b"(J" } else { b"(B" };
        let extended = self.initial.map(|set| set.escape);
        // The sets in force for bytes under 128 and over 127: G0 and G1 of PS3.5 6.1.2.5.
        let (mut lower, mut upper) = (Some(basic), extended);
        let mut bytes = Vec::with_capacity(text.len());
        for character in text.chars() {
            let (register, escape, encoded) = match self.find(character) {
                Some((set, encoded)) if set == Set::JIS_X_0208 => (&mut lower, set.escape, encoded),
                Some((set, encoded)) => {
                    // Some readers keep one state for both halves, so never leave kanji in force.
                    switch(&mut bytes, &mut lower, basic);
                    (&mut upper, set.escape, encoded)
                }
                None => (
                    &mut lower,
                    basic,
                    vec![if self.is_basic(character) { character as u8 } else { b'?' }],
                ),
            };
            switch(&mut bytes, register, escape);
            bytes.extend(encoded);
        }
        switch(&mut bytes, &mut lower, basic);
        if let Some(extended) = extended {
            switch(&mut bytes, &mut upper, extended);
        }
        bytes
    }

    /// JIS X 0201 has a yen sign and an overline where ASCII has these two.
    fn is_basic(&self, character: char) -> bool {
        character.is_ascii()
            && !(self.initial == Some(Set::JIS_X_0201) && matches!(character, '\\' | '~'))
    }

    fn find(&self, character: char) -> Option<(Set, Vec<u8>)> {
        let mut sets = self.sets.iter().filter(|_| !character.is_ascii());
        sets.find_map(|&set| Some((set, set.encode(character)?)))
    }
}

fn switch(bytes: &mut Vec<u8>, in_force: &mut Option<&'static [u8]>, escape: &'static [u8]) {
    if in_force.replace(escape) != Some(escape) {
        bytes.push(ESCAPE);
        bytes.extend(escape);
    }
}
