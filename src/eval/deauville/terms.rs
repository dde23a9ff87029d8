//! A report as terms, with one spelling for the scale's name and one for each of its scores.

use itertools::Itertools;

/// Stands for every name of the scale.
pub(super) const SCALE: &str = "deauville";
/// Stands for the bullet of a list.
pub(super) const BULLET: &str = "•";
/// Dictation and typing give "Deaville", "Dauville" and "Douville".
const MAX_TYPOS: usize = 2;

/// Words in lower case, numbers and marks. A line's end is no term, since reports are wrapped.
pub(super) fn terms(text: &str) -> Vec<String> {
    let mut terms: Vec<String> = Vec::new();
    for line in text.lines() {
        let words = pieces(line).map(spelled).collect_vec();
        let line = words.iter().map(String::as_str).collect_vec();
        let is_wrapped = terms.last().is_some_and(|it| ["of", "is", SCALE].contains(&it.as_str()));
        let (start, mut rest) = match &line[..] {
            [] => (Some("."), &line[..]),
            ["-" | "*" | BULLET, rest @ ..] => (Some(BULLET), rest),
            [number, "." | ")", _, ..] if !is_wrapped && number.parse::<u8>().is_ok() => {
                (Some("."), &line[2..])
            }
            rest => (None, rest),
        };
        terms.extend(start.map(String::from));
        while let [first, others @ ..] = rest {
            let is_change = terms.last().is_some_and(|it| it == "from");
            let term;
            (term, rest) = match rest {
                ["5", "-", "point" | "ps", rest @ ..]
                | ["5", "point" | "ps", rest @ ..]
                | ["lugano", "score", rest @ ..] => (SCALE, rest),
                ["1", "-" | "to", "5", rest @ ..] if !is_change => ("scale", rest),
                ["range" | "ranges" | "ranging", "from", rest @ ..] => ("of", rest),
                ["-", ">", rest @ ..] | ["→", rest @ ..] => ("now", rest),
                _ => (*first, others),
            };
            terms.push(term.into());
        }
    }
    terms
}

/// Runs of letters, numbers with their decimals, and single marks.
fn pieces(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        line = line.trim_start();
        let first = line.chars().next()?;
        let goes_on = |(at, next): &(usize, char)| match next {
            '.' if first.is_ascii_digit() => {
                line[at + 1..].starts_with(|it: char| it.is_ascii_digit())
            }
            _ if first.is_ascii_digit() => next.is_ascii_digit(),
            _ => first.is_alphabetic() && next.is_alphabetic(),
        };
        let end = line.char_indices().skip(1).find(|it| !goes_on(it)).map_or(line.len(), |it| it.0);
        let piece;
        (piece, line) = line.split_at(end);
        Some(piece)
    })
}

fn spelled(piece: &str) -> String {
    let word = piece.to_lowercase();
    let term = match (piece, word.as_str()) {
        ("I" | "Ⅰ", _) | (_, "one") => "1",
        ("Ⅱ", _) | (_, "two" | "ii") => "2",
        ("Ⅲ", _) | (_, "three" | "iii") => "3",
        ("Ⅳ", _) | (_, "four" | "iv") => "4",
        ("V" | "Ⅴ", _) | (_, "five") => "5",
        ("–" | "—" | "‑", _) => "-",
        ("DS", _) => SCALE,
        _ if word.len().abs_diff(SCALE.len()) <= MAX_TYPOS
            && strsim::osa_distance(&word, SCALE) <= MAX_TYPOS =>
        {
            SCALE
        }
        _ => return word,
    };
    term.into()
}
