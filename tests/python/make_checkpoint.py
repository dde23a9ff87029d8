"""Write a CT-AGRG checkpoint for parity and speed runs. Its scores and sentences mean nothing.

  full     the released sizes; ResNet-18 and GPT-2 medium from the hub, and seeded noise elsewhere
  offline  the same sizes, all noise, for a machine with no network
  small    the tests' fixture, with what PyTorch makes of a fixed volume in expected.json

Five labels always fire, about the paper's mean per scan. The bundle must never read a patient.
"""

import argparse
import itertools
import json
import string
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn
from torchvision.models import resnet18
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

from ctagrg import BEAMS, LABELS, CtAgrg, Sizes

FIRING = {1, 6, 9, 10, 12}
GPT2_MEDIUM = "openai-community/gpt2-medium"
SMALL_VARIANT = {
    "scope": {"subjects": "phantoms", "contrast": False, "min_age_years": 18, "max_slice_spacing_mm": 5},
    "preprocessing": {
        "axes": ["superior", "left", "posterior"], "shape": [18, 192, 256], "spacing_mm": [24, 2.5, 2],
        "window_hu": [-1000, 200], "range": [-0.449, 0.551],
    },
    "encoder": {
        "kind": "ct-net", "trunk_widths": [16, 16, 8, 28], "reduction_widths": [12, 12, 16], "features": 24,
    },
    "heads": {"embedding": 8, "hidden": 8, "conditioning": [24, 16]},
}  # fmt: skip


def noise_language_model(out: Path, words: int, **sizes: float) -> GPT2LMHeadModel:
    """Its tokens are a space and some letters, and then the end token. Only the tokenizer has the bytes."""
    spellings = (itertools.product(string.ascii_lowercase, repeat=n) for n in itertools.count(1))
    tokens = ["Ġ" + "".join(it) for it in itertools.islice(itertools.chain.from_iterable(spellings), words)]
    alphabet = [chr(code) for code in (*range(33, 127), *range(161, 173), *range(174, 324))]
    vocabulary = {token: i for i, token in enumerate([*tokens, "<|endoftext|>", *alphabet])}
    GPT2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained(out / "gpt2")
    return GPT2LMHeadModel(GPT2Config(vocab_size=words + 1, bos_token_id=words, eos_token_id=words, **sizes))


def with_noise(lm: GPT2LMHeadModel, sizes: Sizes) -> CtAgrg:
    """Variance-preserving noise, so that scores depend visibly on the scan."""
    model = CtAgrg(lm, sizes)
    for part in (model.visual_encoder, model.language_model.feature_space_transformation_nn):
        for layer in part.modules():
            if isinstance(layer, (nn.Linear, nn.Conv3d)):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return model


def full(out: Path) -> CtAgrg:
    AutoTokenizer.from_pretrained(GPT2_MEDIUM).save_pretrained(out / "gpt2")
    model, resnet = with_noise(GPT2LMHeadModel.from_pretrained(GPT2_MEDIUM), Sizes()), resnet18()
    resnet.load_state_dict(load_file(hf_hub_download("timm/resnet18.tv_in1k", "model.safetensors")))
    model.visual_encoder.encoder.features = nn.Sequential(*list(resnet.children())[:-2])
    return model


def offline(out: Path) -> CtAgrg:
    model = with_noise(noise_language_model(out, 50_256, n_embd=1024, n_head=16, n_layer=24), Sizes())
    # PyTorch's own noise would fade in the trunk, and the scores would hide a mistake there.
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return model


def small(out: Path) -> CtAgrg:
    (out / "variant.json").write_text(json.dumps(SMALL_VARIANT, indent=1) + "\n")
    lm = noise_language_model(out, 99, n_embd=24, n_head=3, n_layer=2, n_positions=64, initializer_range=0.2)
    model = with_noise(lm, Sizes.of(out))
    # Norms and biases start as ones and zeros, which would hide a mistake in reading them.
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1:
            tensor.mul_(torch.rand_like(tensor) + 0.5)
            tensor.add_(0 if name.endswith("running_var") else torch.randn_like(tensor) * 0.1)
    for block in lm.transformer.h:
        block.attn.uv.weight.mul_(8)  # so that the sentence depends on the label
        block.mlp.c_proj.weight.mul_(12)  # so that a token does not just repeat
    lm.transformer.ln_f.bias += lm.transformer.wte.weight[-1] * 2  # so that some sentences end early
    return model.half()


def write_expected(out: Path) -> None:
    """Every beam of every firing label, for the volume that tests/it/model/parity.rs also makes."""
    shape = Sizes.of(out).shape
    volume = torch.arange(torch.Size(shape).numel()).square().remainder(1021).float().div(1021).sub(0.449)
    volume = volume.reshape(shape)
    volume[:3] = volume[-6:] = -0.449
    tokenizer, expected = AutoTokenizer.from_pretrained(out / "gpt2"), {}
    for positions in ("wpe", "wte"):
        model = CtAgrg.load(out, positions)
        scores, embeddings = model.visual_encoder(volume, 2)
        beams = [tokenizer.decode(it) for it in model.language_model(embeddings, sorted(FIRING), BEAMS)]
        expected[positions] = {"scores": scores.tolist(), "beams": beams}
    (out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


@torch.no_grad()
def main() -> None:
    kinds = {"full": full, "offline": offline, "small": small}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    torch.manual_seed(0)
    args.out.mkdir(parents=True, exist_ok=True)
    model = kinds[args.kind](args.out)
    torch.save(model.state_dict(), args.out / "model_state_dict.pth")
    thresholds = {name: 0.0 if i in FIRING else 1.0 for i, name in enumerate(LABELS)}
    (args.out / "thresholds.json").write_text(json.dumps({"thresholds": thresholds}, indent=1) + "\n")
    model.language_model.gpt.config.save_pretrained(args.out / "gpt2")
    if args.kind == "small":
        write_expected(args.out)


if __name__ == "__main__":
    main()
