//! Cuts a report into sentences.

/// A full stop after one of these ends nothing.
const ABBREVIATIONS: [&str; 12] =
    ["approx", "cf", "dr", "e.g", "eg", "i.e", "ie", "im", "incl", "lt", "rt", "vs"];
/// A line that ends in one of these goes on in the next.
const OPEN_ENDS: [&str; 16] = [
    "a", "an", "and", "are", "for", "in", "is", "no", "nor", "not", "of", "or", "the", "was",
    "with", "without",
];
/// Run-on text can go without any full stop. The work on a sentence grows faster than its length.
const MAX_BYTES: usize = 2000;

/// A sentence, a list's item or a heading.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub text: &'a str,
    /// Whether an empty line comes before it.
    pub opens_paragraph: bool,
}

pub(super) fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let (mut start, mut last_end) = (0, 0);
    for (at, mark) in text.char_indices().chain([(text.len(), '•')]) {
        let after = text.get(at + mark.len_utf8()..).unwrap_or_default();
        let before = &text[start..at];
        let end = match mark {
            '.' | '!' | '?' if is_stop(before, mark, after) => at + 1,
            '\n' if !is_wrapped(before, after) => at,
            // CT-RATE's bullets reached its tables as straight quotes.
            '•' | '·' | '▪' | '●' | '"' => at,
            _ if before.len() > MAX_BYTES && !mark.is_alphanumeric() => at,
            _ => continue,
        };
        let sentence = without_marker(text[start..end].trim());
        if sentence.contains(char::is_alphabetic) {
            let gap = &text[last_end..end - text[start..end].trim_start().len()];
            let opens_paragraph = gap.matches('\n').count() > 1;
            pieces.push(Piece { text: sentence, opens_paragraph });
            last_end = end;
        }
        start = at + mark.len_utf8();
    }
    pieces
}

fn last_word(text: &str) -> &str {
    text.trim_end().rsplit([' ', '\n', '(']).next().unwrap_or_default()
}

fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|it| it.eq_ignore_ascii_case(word))
}

fn is_stop(before: &str, mark: char, after: &str) -> bool {
    let word = last_word(before);
    let goes_on = after
        .trim_start_matches(' ')
        .starts_with(|it: char| it.is_lowercase() || "),".contains(it));
    if mark != '.' {
        return !goes_on && !before.trim().is_empty();
    }
    let is_decimal =
        after.starts_with(|it: char| it.is_ascii_digit()) && !before.ends_with(char::is_alphabetic);
    let is_short = word.len() == 1 && word != word.to_uppercase() || is_among(word, &["mm", "cm"]);
    let is_initial = is_among(word, &["e", "i"]) && after.starts_with(char::is_alphabetic);
    !(is_decimal
        || is_initial
        || is_among(word, &ABBREVIATIONS)
        || is_short && goes_on && !after.starts_with(" no "))
}

/// Whether a line break falls inside a sentence, as in text that was wrapped to a width.
fn is_wrapped(before: &str, after: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default().trim_end();
    let next = after.trim_start_matches([' ', '\t', '\r']);
    let is_open =
        line.ends_with(',') || is_among(last_word(line), &OPEN_ENDS) && !line.contains(':');
    let first_word = next.split(|it: char| !it.is_alphabetic()).next().unwrap_or_default();
    let is_answer = line.ends_with(':')
        && is_among(first_word, &["absent", "no", "none", "normal", "not", "unremarkable"]);
    let is_cased = before.contains(char::is_uppercase);
    next.starts_with(char::is_alphanumeric)
        && without_marker(next).len() == next.len()
        && (is_open || is_answer || is_cased && next.starts_with(char::is_lowercase))
}

/// Drops a leading `-`, `*`, `2)` or `[2]`.
fn without_marker(text: &str) -> &str {
    let text = text.trim_start_matches(['-', '–', '*', ' ']);
    let digits = text.trim_start_matches(['[', '(']);
    let rest = digits.trim_start_matches(|it: char| it.is_ascii_digit());
    match rest.strip_prefix([')', ']']).or_else(|| rest.strip_prefix(". ")) {
        Some(item) if rest.len() < digits.len() => item.trim_start(),
        _ => text,
    }
}
