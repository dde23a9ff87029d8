"""Write a small RoBERTa labeller of seeded noise, and print the scores that transformers gives to texts."""

import argparse
import json
from pathlib import Path

import torch
from tokenizers import ByteLevelBPETokenizer
from torch import nn
from transformers import RobertaConfig, RobertaModel, RobertaTokenizer

MAX_TOKENS = 48


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("texts", nargs="+")
    args = parser.parse_args()

    learner = ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    learner.train_from_iterator(args.texts, vocab_size=280, special_tokens=specials, show_progress=False)
    learned = json.loads(learner.to_str())["model"]
    tokenizer = RobertaTokenizer(vocab=learned["vocab"], merges=[tuple(it) for it in learned["merges"]])
    tokenizer.save_pretrained(args.out)

    torch.manual_seed(0)
    config = RobertaConfig(
        vocab_size=len(tokenizer),
        hidden_size=24,
        num_hidden_layers=3,
        num_attention_heads=3,
        intermediate_size=40,
        max_position_embeddings=MAX_TOKENS + 2,
        initializer_range=0.3,
    )
    config.save_pretrained(args.out)
    labeller = nn.ModuleDict({"model": RobertaModel(config), "classifier": nn.Linear(24, 18)}).eval()
    # Norms and biases start as ones and zeros, which would hide a mistake in reading them.
    for vector in (it for it in labeller.parameters() if it.ndim == 1):
        vector.add_(torch.randn_like(vector) * 0.1)
    torch.save(labeller.state_dict(), args.out / "RadBertClassifier.pth")

    batch = tokenizer(args.texts, max_length=MAX_TOKENS, padding=True, truncation=True, return_tensors="pt")
    print(json.dumps(labeller["classifier"](labeller["model"](**batch).pooler_output).sigmoid().tolist()))


if __name__ == "__main__":
    main()
