"""Takes the training steps of a lesson in PyTorch: the oracle for gradients and the baseline for speed.

The folder has what tests/it/model/lesson.rs wrote: lesson.json, volumes.f32 and the weights to start from.
It prints each step's loss and seconds, and writes the first gradients and the last weights there.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import DynamicCache, GPT2Config, GPT2LMHeadModel

from ctagrg import LABELS, Classifier, CtNet, Describer, Sizes
from ctvit import CtVit

Task = tuple[nn.Module, str, Callable[[], torch.Tensor]]  # a model, its prefix in the file, its loss


def labelling(lesson: dict[str, Any], sizes: Sizes, folder: Path) -> Task:
    model, config = Classifier(sizes), lesson["encoder"]
    volumes = torch.from_numpy(np.fromfile(folder / "volumes.f32", np.float32)).view(-1, *sizes.shape)
    truth, is_pretraining = torch.tensor(lesson["labels"]).float(), lesson["stage"] == "pretrain"
    if config["kind"] == "ct-vit":
        model.add_module("encoder", CtVit(config))
    if is_pretraining:
        del model.heads_in, model.heads_out
        model.head = nn.Sequential(
            nn.Linear(sizes.features, 4 * sizes.hidden), nn.ReLU(), nn.Dropout(),
            nn.Linear(4 * sizes.hidden, sizes.hidden), nn.ReLU(), nn.Dropout(),
            nn.Linear(sizes.hidden, len(LABELS)),
        )  # fmt: skip

    def encode(encoder: nn.Module) -> torch.Tensor:
        if not isinstance(encoder, CtNet):
            return encoder(volumes)
        images = volumes.view(-1, 3, *sizes.shape[1:]).contiguous(memory_format=torch.channels_last)
        maps = encoder.features(images).unflatten(0, (len(volumes), -1)).contiguous()
        return encoder.classifier(encoder.reducingconvs(maps).flatten(1))

    def loss() -> torch.Tensor:
        features = encode(model.encoder)
        if is_pretraining:
            return F.binary_cross_entropy_with_logits(model.get_submodule("head")(features), truth)
        embeddings = model.heads_in(features).chunk(len(LABELS), 1)
        logits = torch.cat([head(h) for head, h in zip(model.heads_out, embeddings, strict=True)], 1)
        return F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(0).sum()

    return model, "visual_encoder.", loss


def describing(lesson: dict[str, Any], sizes: Sizes) -> Task:
    decoder, search, sentences = lesson["decoder"], lesson["search"], lesson["sentences"]
    config = GPT2Config(
        n_layer=decoder["layers"], n_embd=decoder["width"], n_inner=decoder["inner_width"],
        n_head=decoder["heads"], vocab_size=decoder["vocabulary"], n_positions=decoder["context"],
        bos_token_id=search["start_token"], eos_token_id=search["end_token"],
    )  # fmt: skip
    lm = GPT2LMHeadModel(config)
    model = Describer(lm, sizes)
    if lesson["stage"] == "frozen":
        for name, parameter in model.gpt.named_parameters():
            parameter.requires_grad_(".uk." in name or ".uv." in name)
    slots = torch.zeros(len(sentences), len(LABELS), sizes.embedding)
    for slot, sentence in zip(slots, sentences, strict=True):
        slot[sentence["label"]] = torch.tensor(sentence["embedding"])
    targets = [torch.tensor([*it["tokens"], search["end_token"]]) for it in sentences]
    padded = nn.utils.rnn.pad_sequence(targets, batch_first=True, padding_value=-100)
    inputs = F.pad(padded[:, :-1].clamp(min=0), (1, 0), value=search["start_token"])

    def loss() -> torch.Tensor:
        condition, cache = model.feature_space_transformation_nn(slots.flatten(1)), DynamicCache()
        for layer, block in enumerate(model.gpt.h):
            shape = (len(condition), config.n_head, 1, -1)
            cache.update(block.attn.uk(condition).view(shape), block.attn.uv(condition).view(shape), layer)
        positions = torch.arange(inputs.shape[1])[None]
        hidden = model.gpt(inputs, past_key_values=cache, position_ids=positions).last_hidden_state
        return F.cross_entropy(lm.lm_head(hidden[padded >= 0]), padded[padded >= 0])

    return model, "language_model.", loss


def main(folder: Path) -> None:
    lesson = json.loads((folder / "lesson.json").read_text())
    if lesson["encoder"]["kind"] == "ct-vit":
        lesson["encoder"]["features"] = lesson["encoder"]["width"]
        lesson["encoder"]["reduction_padding"] = 1  # so that the CT-Net that it replaces can be built
    sizes = Sizes.parse(lesson)
    is_visual = lesson["stage"] in ("pretrain", "heads")
    model, prefix, loss = labelling(lesson, sizes, folder) if is_visual else describing(lesson, sizes)
    start = load_file(folder / "start.safetensors")
    state = {name: value for name, value in model.state_dict().items() if "num_batches" not in name}
    for name, value in state.items():
        value.copy_(start[prefix + name])
    del start
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0  # the two sides would draw different masks

    learned = {prefix + name: it for name, it in model.named_parameters() if it.requires_grad}
    optimiser = torch.optim.AdamW(learned.values(), lesson["rate"], weight_decay=lesson["decay"], fused=True)
    steps, results = [], {}
    for step in range(lesson["steps"]):
        began = time.perf_counter()
        value = loss()
        value.backward()
        if step == 0 and lesson["compare"]:
            results = {
                f"gradient.{name}": it.grad.clone() for name, it in learned.items() if it.grad is not None
            }
        optimiser.step()
        optimiser.zero_grad()
        steps.append([value.item(), time.perf_counter() - began])
    if lesson["compare"]:
        results |= {prefix + name: value for name, value in state.items()}
        save_file({name: it.contiguous() for name, it in results.items()}, folder / "pytorch.safetensors")
    print(json.dumps(steps))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
