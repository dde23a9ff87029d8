"""Writes tiny encoder-decoders with random weights, and what transformers makes of some texts.

    make_seq2seq.py OUT

Each family is saved in another of the ways that published models come in.
"""

import argparse
import io
import json
from pathlib import Path
from typing import Any

import sentencepiece
import sentencepiece.sentencepiece_model_pb2
import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from seq2seq import answers

TEXTS = [
    "Description: CT CHEST Radiologist: James Findings: A 6.5 mm nodule lies in the right lower lobe. "
    "There is no pleural effusion. The heart is enlarged. Indication: Cough for two weeks.",
    "Description: PET CT Radiologist: Mary Findings: Uptake in a left hilar node, SUV 4.2. Indication:",
    "[1] Nodule in the right lower lobe, 6.5 mm. [2] Cardiomegaly.",
    "Emphysème, ﬁbrosis ≥ 5 µm.",
    "a",
]
SIZES = {"d_model": 16, "max_position_embeddings": 96, "encoder_layers": 2, "decoder_layers": 2}
SIZES |= {"encoder_attention_heads": 2, "decoder_attention_heads": 4}
SIZES |= {"encoder_ffn_dim": 24, "decoder_ffn_dim": 40}
T5_SIZES = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_heads": 3, "num_layers": 2, "num_decoder_layers": 1}
T5_SIZES |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 20}


def byte_pairs(folder: Path) -> int:
    """Writes vocab.json and merges.txt, and returns the number of tokens."""
    tokenizer = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer.train_from_iterator(TEXTS, 400, min_frequency=1, special_tokens=special, show_progress=False)
    tokenizer.save_model(str(folder))
    return int(tokenizer.get_vocab_size())


def pieces(folder: Path) -> int:
    """Writes spiece.model, with a small map of characters in place of the usual 240 kB."""
    model, rules = io.BytesIO(), folder / "rules.tsv"
    rules.write_text("FB01\t66 69\n")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS[:3]),
        model_writer=model,
        vocab_size=120,
        hard_vocab_limit=False,
        normalization_rule_tsv=str(rules),
        minloglevel=2,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
    )
    rules.unlink()
    message = sentencepiece.sentencepiece_model_pb2.ModelProto.FromString(model.getvalue())
    message.normalizer_spec.ClearField("normalization_rule_tsv")
    (folder / "spiece.model").write_bytes(message.SerializeToString())
    return len(message.pieces)


def randomise(model: Any, spread: float) -> Any:
    """A fresh model's biases are zero and its output is flat, which would hide mistakes."""
    with torch.no_grad():
        for name, tensor in model.named_parameters():
            if tensor.requires_grad:
                tensor.normal_(1.0 if "norm" in name and name.endswith("weight") else 0.0, spread)
    return model


def write_models(out: Path) -> None:
    for name in ["bart", "pegasus", "t5", "t5-1.0"]:
        (out / name).mkdir(parents=True)

    config = transformers.BartConfig(vocab_size=byte_pairs(out / "bart"), **SIZES)
    model = randomise(transformers.BartForConditionalGeneration(config), 0.5)
    model.final_logits_bias.normal_(0, 0.5)[0, config.eos_token_id] = 3.0
    # The paper's search must win over all of these but the forced token.
    model.generation_config.update(forced_bos_token_id=0, min_length=56, max_length=60, num_beams=2)
    model.save_pretrained(out / "bart")

    count = pieces(out / "pegasus") + 103
    config = transformers.PegasusConfig(
        vocab_size=count, activation_function="relu", scale_embedding=True, **SIZES
    )
    model = randomise(transformers.PegasusForConditionalGeneration(config), 0.5)
    model.config.save_pretrained(out / "pegasus")
    torch.save(model.state_dict(), out / "pegasus/pytorch_model.bin")

    count = pieces(out / "t5") + 100
    config = transformers.T5Config(
        vocab_size=count, feed_forward_proj="gated-gelu", tie_word_embeddings=False, **T5_SIZES
    )
    config.decoder_start_token_id = 0
    model = transformers.T5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    randomise(model, 0.4).save_pretrained(out / "t5", max_shard_size="30KB")

    config = transformers.T5Config(vocab_size=pieces(out / "t5-1.0") + 100, **T5_SIZES)
    config.decoder_start_token_id = 0
    randomise(transformers.T5ForConditionalGeneration(config), 0.6).save_pretrained(out / "t5-1.0")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    torch.manual_seed(0)
    write_models(out)
    models = {folder.name: answers(str(folder), TEXTS) for folder in sorted(out.iterdir())}
    (out / "answers.json").write_text(json.dumps({"texts": TEXTS, "models": models}) + "\n")


if __name__ == "__main__":
    main()
