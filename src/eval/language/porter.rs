//! Porter's stemmer (1980) with NLTK's amendments, which is the one that rouge-score uses.
//! Snowball's English stemmer is a later algorithm, and gives other scores.

const IRREGULAR: [(&str, &str); 15] = [
    ("canning", "canning"),
    ("cannings", "canning"),
    ("dying", "die"),
    ("exceed", "exceed"),
    ("howe", "howe"),
    ("inning", "inning"),
    ("innings", "inning"),
    ("lying", "lie"),
    ("news", "news"),
    ("outing", "outing"),
    ("outings", "outing"),
    ("proceed", "proceed"),
    ("skies", "sky"),
    ("succeed", "succeed"),
    ("tying", "tie"),
];

/// In each list, only the first suffix that the word ends in is tried.
type Rules = &'static [(&'static str, &'static str)];

const PLURALS: Rules = &[("sses", "ss"), ("ies", "i"), ("ss", "ss"), ("s", "")];
#[rustfmt::skip]
const DOUBLE_SUFFIXES: Rules = &[
    ("ational", "ate"), ("tional", "tion"), ("enci", "ence"), ("anci", "ance"), ("izer", "ize"),
    ("bli", "ble"), ("entli", "ent"), ("eli", "e"), ("ousli", "ous"), ("ization", "ize"),
    ("ation", "ate"), ("ator", "ate"), ("alism", "al"), ("iveness", "ive"), ("fulness", "ful"),
    ("ousness", "ous"), ("aliti", "al"), ("iviti", "ive"), ("biliti", "ble"), ("fulli", "ful"),
];
#[rustfmt::skip]
const DERIVATIONS: Rules = &[
    ("icate", "ic"), ("ative", ""), ("alize", "al"), ("iciti", "ic"), ("ical", "ic"), ("ful", ""),
    ("ness", ""),
];
#[rustfmt::skip]
const LAST_SUFFIXES: Rules = &[
    ("al", ""), ("ance", ""), ("ence", ""), ("er", ""), ("ic", ""), ("able", ""), ("ible", ""),
    ("ant", ""), ("ement", ""), ("ment", ""), ("ent", ""), ("ou", ""), ("ism", ""), ("ate", ""),
    ("iti", ""), ("ous", ""), ("ive", ""), ("ize", ""),
];

/// Takes a word in lower-case ASCII, of four letters or more.
pub(super) fn stem(word: &str) -> String {
    if let Some((_, stem)) = IRREGULAR.iter().find(|it| it.0 == word) {
        return (*stem).into();
    }
    let mut word = Word(word.into());
    word.drop_inflection();
    word.replace(&[("y", "i")], |stem| stem.len() > 1 && consonants(stem).last() == Some(true));
    word.replace(&[("alli", "al")], |stem| measure(stem) > 0);
    word.replace(DOUBLE_SUFFIXES, |stem| measure(stem) > 0);
    word.replace(&[("ogi", "og")], |stem| stem.ends_with('l') && measure(stem) > 0);
    word.replace(DERIVATIONS, |stem| measure(stem) > 0);
    if !word.replace(LAST_SUFFIXES, |stem| measure(stem) > 1) {
        word.replace(&[("ion", "")], |stem| stem.ends_with(['s', 't']) && measure(stem) > 1);
    }
    word.replace(&[("e", "")], |stem| measure(stem) > usize::from(ends_short(stem)));
    word.replace(&[("l", "")], |stem| stem.ends_with('l') && measure(stem) > 1);
    word.0
}

struct Word(String);

impl Word {
    /// Applies the first rule whose suffix fits, if `allows` its stem. Says whether it did.
    fn replace(&mut self, rules: Rules, allows: impl Fn(&str) -> bool) -> bool {
        let rule = rules.iter().find_map(|&(from, to)| Some((self.0.strip_suffix(from)?, to)));
        let Some((stem, to)) = rule.filter(|it| allows(it.0)) else { return false };
        self.0.replace_range(stem.len().., to);
        true
    }

    fn drop_inflection(&mut self) {
        if !self.replace(&[("ies", "ie")], |stem| stem.len() == 1) {
            self.replace(PLURALS, |_| true);
        }
        if self.replace(&[("ied", "ie")], |stem| stem.len() == 1)
            || self.replace(&[("ied", "i")], |_| true)
        {
            return;
        }
        if self.0.ends_with("eed") {
            self.replace(&[("eed", "ee")], |stem| measure(stem) > 0);
        } else if self.replace(&[("ed", ""), ("ing", "")], |stem| consonants(stem).any(|it| !it)) {
            self.mend_ending();
        }
    }

    /// After "ed" or "ing" has gone: "hopp" becomes "hop", and "hop" becomes "hope".
    fn mend_ending(&mut self) {
        let word = &mut self.0;
        let is_doubled = matches!(word.as_bytes(), [.., a, b] if a == b);
        if is_doubled && consonants(word).last() == Some(true) {
            word.truncate(word.len() - usize::from(!word.ends_with(['l', 's', 'z'])));
        } else if ["at", "bl", "iz"].iter().any(|it| word.ends_with(it))
            || measure(word) == 1 && ends_short(word)
        {
            word.push('e');
        }
    }
}

/// Whether each letter is a consonant. A "y" is one unless it follows one.
fn consonants(word: &str) -> impl Iterator<Item = bool> {
    word.bytes().scan(false, |last, letter| {
        *last = if letter == b'y' { !*last } else { !b"aeiou".contains(&letter) };
        Some(*last)
    })
}

/// How often a consonant follows a vowel.
fn measure(word: &str) -> usize {
    consonants(word).zip(consonants(word).skip(1)).filter(|&pair| pair == (false, true)).count()
}

/// Whether it ends in a short syllable, as "hop" and "ag" do.
fn ends_short(word: &str) -> bool {
    match consonants(word).collect::<Vec<_>>()[..] {
        [false, true] => true,
        [.., true, false, true] => !word.ends_with(['w', 'x', 'y']),
        _ => false,
    }
}
