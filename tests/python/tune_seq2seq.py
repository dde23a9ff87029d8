"""Takes steps of fine-tuning in transformers, and prints each one's loss and seconds as JSON.

BATCHES.json is a list of batches, each a list of [source, target].
"""

import argparse
import json
import time
from pathlib import Path

import torch

from seq2seq import encode, load

IGNORED = -100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("batches", type=Path, metavar="BATCHES.json")
    parser.add_argument("learning_rate", type=float)
    parser.add_argument("weight_decay", type=float)
    parser.add_argument("--bfloat16", action="store_true", help="for the products, by autocast")
    args = parser.parse_args()

    tokenizer, model = load(args.model, torch.float32)
    # PEGASUS starts each target with its padding token. ctscribe pads nothing, so that row learns too.
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding):
            module.padding_idx = None
        # Its sinusoids are fixed, though some versions of transformers let them learn after loading.
        if "Sinusoidal" in type(module).__name__:
            module.requires_grad_(False)
    optimiser = torch.optim.AdamW(
        model.parameters(), args.learning_rate, weight_decay=args.weight_decay, fused=True
    )
    steps = []
    for batch in json.loads(args.batches.read_text()):
        start = time.perf_counter()
        sources, targets = (encode(tokenizer, model, list(side)) for side in zip(*batch, strict=True))
        labels = targets.input_ids.masked_fill(targets.attention_mask == 0, IGNORED)
        with torch.autocast("cpu", torch.bfloat16, enabled=args.bfloat16):
            loss = model(**sources, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        steps.append([loss.item(), time.perf_counter() - start])
    print(json.dumps(steps))


if __name__ == "__main__":
    main()
