//! SentencePiece's `spiece.model`, as the `tokenizer.json` that transformers would make of it.

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use quick_protobuf::{BytesReader, MessageRead};
use serde_json::{Value, json};

use crate::nn::Family;

/// PEGASUS keeps this many numbers, after its padding and its end, for tasks of its pre-training.
const PEGASUS_RESERVED: usize = 103;
/// The kinds of piece that stand for no text.
const UNKNOWN: u64 = 2;
const CONTROL: u64 = 3;

/// The fields of `sentencepiece_model.proto` that are read. A tag is a field's number and type.
#[derive(Default)]
struct Message<'a> {
    pieces: Vec<Piece<'a>>,
    character_map: &'a [u8],
}

#[derive(Default)]
struct Piece<'a> {
    text: &'a str,
    score: f32,
    kind: u64,
}

struct Normaliser<'a>(&'a [u8]);

macro_rules! fields {
    ($type:ident, $start:expr, |$it:ident, $reader:ident, $bytes:ident| { $($tag:literal => $read:expr,)* }) => {
        impl<'a> MessageRead<'a> for $type<'a> {
            fn from_reader($reader: &mut BytesReader, $bytes: &'a [u8]) -> quick_protobuf::Result<Self> {
                let mut $it = $start;
                while !$reader.is_eof() {
                    match $reader.next_tag($bytes)? {
                        $($tag => $read,)*
                        other => $reader.read_unknown($bytes, other)?,
                    }
                }
                Ok($it)
            }
        }
    };
}

fields!(Message, Self::default(), |it, reader, bytes| {
    0x0a => it.pieces.push(reader.read_message(bytes)?),
    0x1a => it.character_map = reader.read_message::<Normaliser>(bytes)?.0,
});
fields!(Piece, Self::default(), |it, reader, bytes| {
    0x0a => it.text = reader.read_string(bytes)?,
    0x15 => it.score = reader.read_float(bytes)?,
    0x18 => it.kind = reader.read_uint64(bytes)?,
});
fields!(Normaliser, Self(&[]), |it, reader, bytes| {
    0x12 => it.0 = reader.read_bytes(bytes)?,
});

pub fn tokenizer(file: &[u8], family: Family) -> anyhow::Result<Value> {
    let Message { mut pieces, character_map } =
        Message::from_reader(&mut BytesReader::from_bytes(file), file)?;
    ensure!(pieces.get(1).is_some_and(|it| it.text == "</s>"), "its second piece is not </s>");
    let name = |at| if at < 2 { format!("<mask_{}>", at + 1) } else { format!("<unk_{at}>") };
    let reserved: Vec<_> = (0..PEGASUS_RESERVED).map(name).collect();
    if family == Family::Pegasus {
        pieces
            .splice(2..2, reserved.iter().map(|text| Piece { text, score: -100.0, kind: CONTROL }));
    }
    let unknown = pieces.iter().position(|it| it.kind == UNKNOWN).context("it has no <unk>")?;
    let special = pieces.iter().enumerate().filter(|(_, it)| matches!(it.kind, UNKNOWN | CONTROL));
    let map = BASE64_STANDARD.encode(character_map);
    let spaces =
        json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true});
    let end = json!({"SpecialToken": {"id": "</s>", "type_id": 0}});
    let text = |id| json!({"Sequence": {"id": id, "type_id": 0}});
    Ok(json!({
        "version": "1.0",
        "added_tokens": added_tokens(special.map(|(id, piece)| (id, piece.text))),
        "normalizer": (!map.is_empty()).then(|| json!({"type": "Precompiled", "precompiled_charsmap": map})),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, spaces]},
        "decoder": spaces,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [text("A"), end],
            "pair": [text("A"), end, text("B"), end],
            "special_tokens": {"</s>": {"id": "</s>", "ids": [1], "tokens": ["</s>"]}},
        },
        "model": {
            "type": "Unigram",
            "unk_id": unknown,
            "vocab": Vec::from_iter(pieces.iter().map(|it| (it.text, it.score))),
        },
    }))
}

/// Special tokens, as `tokenizer.json` lists them.
pub fn added_tokens<'a>(tokens: impl Iterator<Item = (usize, &'a str)>) -> Value {
    let token = |(id, content)| {
        json!({
            "id": id, "content": content, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    };
    tokens.map(token).collect()
}
