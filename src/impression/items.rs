//! An Impression as a list, however it was numbered or bulleted.

use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;

use crate::labeller;
use crate::report::one_line;

/// `[2]`, or `2.`, `2)` or `(2)` where a sentence may start.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\[(\d{1,2})\]|(?:^|\n|[.;:?!)]\s)\s*(\(?(\d{1,2})(?:\)|\.\B|\.[A-Z]))";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The items of an Impression, each on one line and without its number or bullet. Prose is one item.
pub fn items(text: &str) -> Vec<String> {
    let mut parts = Vec::new();
    let mut start = 0;
    for found in NUMBER.captures_iter(text) {
        let mark = match (found.get(2), found.get(3)) {
            // Out of turn, it ends a sentence such as "Deauville score: 4."
            (_, Some(number)) if number.as_str().parse() != Ok(parts.len() + 1) => continue,
            (Some(mark), _) if parts.is_empty() && !text[..mark.start()].trim().is_empty() => {
                continue;
            }
            (Some(mark), _) if text[mark.end()..].trim().is_empty() => continue,
            (Some(mark), _) => mark,
            (None, _) => found.get(0).expect("a match has a whole"),
        };
        parts.push(&text[start..mark.start()]);
        start = mark.start() + mark.as_str().trim_end_matches(char::is_alphabetic).len();
    }
    parts.push(&text[start..]);
    if parts.len() == 1 {
        parts = labeller::list_items(text);
    }
    let parts = parts.into_iter().filter(|it| it.contains(char::is_alphanumeric));
    parts.map(one_line).collect()
}

/// Any Impression as `[1] ... [2] ...`, the form that a model learns and writes.
pub fn numbered(text: &str) -> String {
    number(items(text)).join(" ")
}

/// The same with a line for each item.
pub(super) fn numbered_lines(text: &str) -> String {
    number(items(text)).join("\n")
}

pub(super) fn number(items: Vec<String>) -> impl Iterator<Item = String> {
    items.into_iter().zip(1..).map(|(item, rank)| format!("[{rank}] {item}"))
}
