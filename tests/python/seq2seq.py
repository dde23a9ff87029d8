"""The paper's generation in transformers: the reference for parity, and the baseline for speed.

seq2seq.py MODEL TEXT...        prints the tokens that each text gets, as JSON
"""

import json
import sys
from typing import Any

import torch
import transformers

MAX_PROMPT_TOKENS = 1024
MAX_NEW_TOKENS = 512


def load(model: str, dtype: torch.dtype) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model, dtype=dtype)
    return transformers.AutoTokenizer.from_pretrained(model), network.eval()


def context(model: Any) -> int:
    return int(getattr(model.config, "max_position_embeddings", MAX_PROMPT_TOKENS))


def encode(tokenizer: Any, model: Any, texts: list[str]) -> Any:
    limit = min(MAX_PROMPT_TOKENS, context(model))
    return tokenizer(texts, truncation=True, max_length=limit, padding=True, return_tensors="pt")


@torch.inference_mode()
def generate(tokenizer: Any, model: Any, prompts: list[str]) -> list[list[int]]:
    """The best beam for each prompt, without its start and its end."""
    found = model.generate(
        **encode(tokenizer, model, prompts),
        num_beams=4,
        max_new_tokens=min(MAX_NEW_TOKENS, context(model)),
        min_length=0,
        length_penalty=2.0,
        no_repeat_ngram_size=3,
        early_stopping=True,
    )
    end = model.generation_config.eos_token_id
    return [row[: row.index(end)] if end in row else row for row in found[:, 1:].tolist()]


@torch.inference_mode()
def log_likelihood(tokenizer: Any, model: Any, source: str, target: str) -> float:
    labels = encode(tokenizer, model, [target]).input_ids
    return -float(model(**encode(tokenizer, model, [source]), labels=labels).loss)


def answers(name: str, texts: list[str]) -> dict[str, Any]:
    """In f32. Each text is a prompt, and the source of the next one as a target."""
    tokenizer, model = load(name, torch.float32)
    tokens = [generate(tokenizer, model, [text])[0] for text in texts]
    pairs = zip(texts, texts[1:] + texts[:1], strict=True)
    return {
        "tokens": tokens,
        "generated": tokenizer.batch_decode(tokens, skip_special_tokens=True),
        "log_likelihoods": [log_likelihood(tokenizer, model, *pair) for pair in pairs],
    }


if __name__ == "__main__":
    print(json.dumps(answers(sys.argv[1], sys.argv[2:])))
