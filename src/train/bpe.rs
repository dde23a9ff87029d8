//! A byte-level BPE tokenizer in GPT-2's form, for a decoder that starts from nothing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde_json::{Value, json};

/// Starts and ends a sentence. It has the last id.
const END: &str = "<|endoftext|>";
/// Every byte, and the end.
pub const MIN_VOCABULARY: usize = 257;

/// A `tokenizer.json` of at most `vocabulary` tokens, and how many it has.
pub fn learn<'a>(sentences: impl Iterator<Item = &'a str>, vocabulary: usize) -> (Value, usize) {
    let mut tokens = alphabet().map(String::from).to_vec();
    let words = sentences.flat_map(words).counts().into_iter();
    let mut words = words
        .map(|(word, count)| (word.bytes().map(usize::from).collect_vec(), count))
        .collect_vec();
    let mut merges = Vec::new();
    while tokens.len() + 1 < vocabulary
        && let Some((left, right)) = commonest_pair(&words)
    {
        let joined = format!("{}{}", tokens[left], tokens[right]);
        // Two pairs can spell one token.
        let id = tokens.iter().position(|token| *token == joined).unwrap_or_else(|| {
            tokens.push(joined);
            tokens.len() - 1
        });
        merges.push([tokens[left].clone(), tokens[right].clone()]);
        for (word, _) in &mut words {
            let merge = |a, b| if (a, b) == (left, right) { Ok(id) } else { Err((a, b)) };
            *word = word.iter().copied().coalesce(merge).collect();
        }
    }

    tokens.push(END.into());
    let byte_level = json!({
        "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true,
    });
    let json = json!({
        "version": "1.0",
        "added_tokens": [{
            "id": tokens.len() - 1, "content": END, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        }],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": tokens.iter().zip(0..).collect::<BTreeMap<_, u32>>(),
            "merges": merges,
        },
    });
    (json, tokens.len())
}

/// GPT-2 writes a byte as itself if that is visible, and the others from U+0100 on.
fn alphabet() -> [char; 256] {
    let mut spare = '\u{100}'..;
    std::array::from_fn(|byte| match byte as u8 {
        byte @ (b'!'..=b'~' | 0xA1..=0xAC | 0xAE..) => char::from(byte),
        _ => spare.next().expect("there are many characters"),
    })
}

/// Runs of letters, of digits or of signs, each with the space before it, as GPT-2 cuts them.
fn words(sentence: &str) -> impl Iterator<Item = &str> {
    let kind = |it: char| (it.is_alphabetic(), it.is_numeric(), it.is_whitespace());
    let cuts = (sentence.char_indices().tuple_windows())
        .filter(move |&((_, before), (_, after))| before != ' ' && kind(before) != kind(after))
        .map(|(_, (at, _))| at);
    let bounds = itertools::chain!([0], cuts, [sentence.len()]);
    bounds.tuple_windows().map(|(start, end)| &sentence[start..end])
}

/// A pair that comes once is not worth a token.
fn commonest_pair(words: &[(Vec<usize>, usize)]) -> Option<(usize, usize)> {
    let mut counts = HashMap::new();
    for (word, count) in words {
        word.iter().copied().tuple_windows().for_each(|it| *counts.entry(it).or_insert(0) += count);
    }
    let repeated = counts.into_iter().filter(|&(_, count)| count > 1);
    repeated.max_by_key(|&(pair, count)| (count, Reverse(pair))).map(|it| it.0)
}

#[cfg(test)]
mod tests {
    use tokenizers::{DecodeOptions, EncodeOptions};

    use super::*;

    #[test]
    fn known_words_are_one_token_and_any_text_comes_back() {
        let sentence = "A nodule of 6.5 mm, as seen.";
        let (json, size) = learn([sentence; 2].into_iter(), 400);
        assert!((MIN_VOCABULARY + 1..400).contains(&size));
        assert_eq!(learn([sentence; 2].into_iter(), 260).1, 260);

        let tokenizer = tokenizers::from_str(&json.to_string()).unwrap();
        assert_eq!(tokenizer.token_to_id(END), Some(size as u32 - 1));
        let encode = |text: &str| {
            tokenizer.encode(text, &EncodeOptions::no_specials()).wait().unwrap()[0].ids().to_vec()
        };
        assert_eq!(encode(sentence).len(), 11);
        for text in [sentence, "Größe ≥ 3\u{ad}cm;\tit's new"] {
            assert_eq!(tokenizer.decode(&encode(text), &DecodeOptions::default()).unwrap(), text);
        }
    }
}
