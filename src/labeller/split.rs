//! Cuts a report into sentences.

/// A full stop after one of these ends nothing.
const ABBREVIATIONS: [&str; 12] =
    ["approx", "cf", "dr", "e.g", "eg", "i.e", "ie", "im", "incl", "lt", "rt", "vs"];
/// A line that ends in one of these goes on in the next.
const OPEN_ENDS: [&str; 16] = [
    "a", "an", "and", "are", "for", "in", "is", "no", "nor", "not", "of", "or", "the", "was",
    "with", "without",
];
const BULLETS: [char; 4] = ['•', '·', '▪', '●'];
/// CT-RATE's bullets reached its tables as quotes.
const QUOTES: [char; 3] = ['"', '“', '”'];
/// The longest phrase between quotes.
const MAX_QUOTED_BYTES: usize = 40;
/// Run-on text can go without any full stop. The work on a sentence grows faster than its length.
const MAX_BYTES: usize = 2000;

/// A sentence, a list's item or a heading.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub text: &'a str,
    /// Where that starts in the report.
    pub start: usize,
    /// Whether an empty line comes before it.
    pub opens_paragraph: bool,
}

pub(super) fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let (mut start, mut last_end) = (0, 0);
    let bullets = bullets(text);
    for (at, mark) in text.char_indices().chain([(text.len(), ' ')]) {
        let after = text.get(at + mark.len_utf8()..).unwrap_or_default();
        let before = &text[start..at];
        let end = match mark {
            '.' | '!' | '?' if is_stop(before, mark, after) => at + 1,
            '\n' if !is_wrapped(before, after) => at,
            _ if at == text.len() || bullets.binary_search(&at).is_ok() => at,
            _ if before.len() > MAX_BYTES && !mark.is_alphanumeric() => at,
            _ => continue,
        };
        let sentence = without_marker(text[start..end].trim());
        if sentence.contains(char::is_alphabetic) {
            let gap = &text[last_end..end - text[start..end].trim_start().len()];
            let opens_paragraph = gap.matches('\n').count() > 1;
            let start = start + text[start..end].trim_end().len() - sentence.len();
            pieces.push(Piece { text: sentence, start, opens_paragraph });
            last_end = end;
        }
        start = at + mark.len_utf8();
    }
    pieces
}

/// The items of a list with bullets or with a line for each. Other text is one item.
pub fn list_items(text: &str) -> Vec<&str> {
    let bullets = bullets(text);
    let mut items = Vec::new();
    let mut start = 0;
    for (at, mark) in text.char_indices() {
        let is_break = mark == '\n' && !is_wrapped(&text[start..at], &text[at + 1..]);
        if is_break || bullets.binary_search(&at).is_ok() {
            items.push(&text[start..at]);
            start = at + mark.len_utf8();
        }
    }
    items.push(&text[start..]);
    // A lost character of a symbol font becomes a question mark.
    items.into_iter().map(|it| without_marker(it.trim().trim_start_matches('?'))).collect()
}

/// Where the first bullet is, if it follows a sentence on the same line.
pub(super) fn list_after_prose(text: &str) -> Option<usize> {
    let first = *bullets(text).first()?;
    let prose = text[..first].trim_end_matches([' ', ',', ';']);
    prose.ends_with(['.', '?', ')']).then_some(first)
}

/// Where the bullets are, in order. The quotes around a phrase are none, nor is a mark of inches.
fn bullets(text: &str) -> Vec<usize> {
    let mut bullets = Vec::new();
    let mut marks =
        text.match_indices(|it| BULLETS.contains(&it) || QUOTES.contains(&it)).peekable();
    while let Some((at, mark)) = marks.next() {
        let is_quote = mark.starts_with(QUOTES);
        let closes = |&(end, close): &(usize, &str)| {
            let (inside, after) = (&text[at + mark.len()..end], &text[end + close.len()..]);
            let is_inside_sentence = text[..at].trim_end().ends_with(char::is_lowercase)
                && inside.starts_with(char::is_lowercase)
                || after
                    .trim_start()
                    .starts_with(|it: char| it.is_lowercase() || ".,;)".contains(it));
            close.starts_with(QUOTES)
                && inside.len() <= MAX_QUOTED_BYTES
                && inside.trim() == inside
                && is_inside_sentence
        };
        let after_digit = text[..at].ends_with(|it: char| it.is_ascii_digit());
        if !(is_quote && marks.next_if(closes).is_some() || after_digit) {
            bullets.push(at);
        }
    }
    bullets
}

/// Whether text ends in a comma, or in a word that needs another after it.
pub fn is_unfinished(text: &str) -> bool {
    text.ends_with(',') || is_among(last_word(text), &OPEN_ENDS)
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
        // "(Cyst? Abscess?)"
        let is_in_brackets = before.rfind('(') > before.rfind(')')
            && after.chars().take(MAX_BYTES).find(|it| ".()".contains(*it)) == Some(')');
        return !goes_on && !is_in_brackets && !before.trim().is_empty();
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
    let is_open = line.ends_with(',') || is_unfinished(line) && !line.contains(':');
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
