"""Writes a small BART that knows nothing, with a token for each word of a file."""

import argparse
from pathlib import Path

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

PROMPT = "Description: Radiologist: James Robert Findings: Indication: [1] [2] [3]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    tokenizer = ByteLevelBPETokenizer()
    texts = [PROMPT, args.words.read_text()]
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer.train_from_iterator(texts, 2000, min_frequency=1, special_tokens=special, show_progress=False)
    torch.manual_seed(0)
    config = transformers.BartConfig(
        vocab_size=tokenizer.get_vocab_size(),
        d_model=48,
        max_position_embeddings=96,
        encoder_layers=1,
        decoder_layers=2,
        encoder_attention_heads=3,
        decoder_attention_heads=3,
        encoder_ffn_dim=96,
        decoder_ffn_dim=96,
        init_std=0.1,
    )
    transformers.BartForConditionalGeneration(config).save_pretrained(args.out)
    tokenizer.save_model(str(args.out))


if __name__ == "__main__":
    main()
