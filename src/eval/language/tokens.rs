//! How texts are cut up. Callers lower the case first.

use itertools::Itertools;

/// Runs of letters and digits. A point between digits belongs to its number.
pub(in crate::eval) fn words(text: &str) -> Vec<&str> {
    tokens(text).into_iter().filter(|it| it.starts_with(char::is_alphanumeric)).collect()
}

/// The words, and each mark between them.
pub(in crate::eval) fn tokens(text: &str) -> Vec<&str> {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let breaks = text.match_indices(|it: char| !it.is_alphanumeric());
    let breaks =
        breaks.filter(|&(at, it)| !(it == "." && at > 0 && is_digit(at - 1) && is_digit(at + 1)));
    let mut start = 0;
    let tokens = breaks.chain([(text.len(), "")]).flat_map(|(at, mark)| {
        let word = &text[start..at];
        start = at + mark.len();
        [word, mark.trim()]
    });
    tokens.filter(|token| !token.is_empty()).collect()
}

/// A sentence ends with its line, or at `.`, `!` or `?` before a space.
pub(super) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let stops = text.char_indices().tuple_windows().filter_map(|((_, mark), (at, next))| {
        (next == '\n' || next.is_whitespace() && ".!?".contains(mark)).then_some(at)
    });
    [0].into_iter().chain(stops).chain([text.len()]).tuple_windows().map(|(a, b)| &text[a..b])
}
