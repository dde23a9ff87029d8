"""Writes made-up Impressions with what the usual libraries make of them, and a small RoBERTa of noise.

It needs the libraries that text_metrics.py names, and the small models in fixtures/seq2seq.

python make_text_metrics.py ../fixtures
"""

# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import json
import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rouge_score.tokenizers import DefaultTokenizer
from scipy.stats import bootstrap, spearmanr
from sklearn.metrics import accuracy_score, cohen_kappa_score, confusion_matrix
from transformers import AutoTokenizer, RobertaConfig, RobertaForMaskedLM

from make_metrics import TEXTS as SENTENCES
from text_metrics import MEASURES, Texts, bartscore, bertscore

ROBERTA_TOKENS, ROBERTA_LAYER = 96, 2
FINDINGS = (
    "A 6.5 mm nodule is seen in the left lung. The heart is mildly enlarged. There is no pleural effusion. "
    "Bands of atelectasis lie in the lower lobes."
)
TEXTS = [
    *(Texts(generated, reference, FINDINGS) for generated, reference in SENTENCES),
    Texts("[1] Enlarged heart. [2] Left lung nodule.", "[1] Left lung nodule. [2] Enlarged heart.", FINDINGS),
    Texts("The heart is mildly enlarged.", "Cardiomegaly\nAtelectasis\n\nNodule? No effusion!", FINDINGS),
    Texts("No findings to go by.", "No findings were given.", ""),
    Texts("a", "a", "a"),
    Texts("?! ...", "Nodule.", "(?)"),
    Texts("5 µm œdème, İleum ≥ 3×4 cm", "5 μm Œdème; ileum >= 3x4 cm", "Œdème of the İleum, 3×4 cm."),
    Texts("肺结节 🫁", "左肺结节", "左肺结节。"),
    Texts("SUV_max 12.5 (was 1,250.0)", "SUVmax 12.50, was 1250", "SUV max 12.5 on 3.4.2021."),
    # The longest fragment starts inside a shorter one, and there are several longest subsequences.
    Texts("node node mass. mass node. node mass", "mass node node. node mass mass.", "node node node mass"),
    Texts("=1+1 calcified. -2 calcifying", "@calcification; =calcifications", "calcified"),
    Texts(" ".join([FINDINGS] * 5), " ".join(reversed(FINDINGS.split() * 6)), FINDINGS),
]
# The small models lack the normaliser that turns these into plain spaces.
SPACES = Texts(
    "6\u00a0mm nodule.\u2003Stable.\tNo\u200bfluid", "6 mm nodule. Stable. No fluid", "6\u202fmm nodule"
)
# For each of Porter's rules, a word that it changes or only just leaves.
WORDS = """
abscesses arteries ties mass masses dried died agreed bleed thickened bled narrowing ring calcified dilated
doubled localized stopped swelling missed buzzing sloping aging filing showing boxed artery decay spry
relational positional frequency redundancy nebulizer probably radially additionally apparently freely
previously embolization dilatation operator metabolism invasiveness usefulness callousness abnormality
stability carefully oncology geology duplicate comparative visualize elasticity cervical painful thickness
interstitial appearance prominence diameter fibrotic stable visible malignant enlargement segment adjacent
resection opinion cavernous aneurysm embolism infiltrate opacity effusive minimize nodule lobe cease axill
skies lying dying news exceed proceeding activity yearly yyyy 1000s t4ing
""".split()  # noqa: SIM905


def stem(word: str) -> str:
    return DefaultTokenizer(use_stemmer=True).tokenize(word)[0]


def write_roberta(folder: Path, tokenizer_from: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_from, model_max_length=ROBERTA_TOKENS)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = RobertaConfig(
        vocab_size=len(tokenizer), max_position_embeddings=ROBERTA_TOKENS + 2, initializer_range=0.3, **sizes
    )
    model = RobertaForMaskedLM(config).requires_grad_(False)
    # Norms and biases start as ones and zeros, which would hide a mistake in reading them.
    for vector in (it for it in model.parameters() if it.ndim == 1):
        vector.add_(torch.randn_like(vector) * 0.1)
    model.save_pretrained(folder)


def random_texts(draw: random.Random, count: int) -> list[Texts]:
    """Few words make many ties, and over 64 of them fill more than one block of a subsequence's table."""

    def text() -> str:
        return " ".join(draw.choices(["a", "b", "c", "d", "e."], k=draw.choice([1, 3, 20, 63, 64, 65, 130])))

    return [Texts(text(), text(), text()) for _ in range(count)]


def correlations(values: list[dict[str, Any]], scores: list[int | None]) -> dict[str, float]:
    # As ctscribe does, so that the rounding of equal values breaks no tie.
    table = {key: np.array([row[key] for row in values], dtype=np.float32) for key in values[0]}
    reader = np.array(scores, dtype=float)
    return {key: spearmanr(column, reader, nan_policy="omit").statistic for key, column in table.items()}


def deauville(draw: random.Random) -> dict[str, Any]:
    """Scores from 1 to 5, and 0 for none."""
    references = [draw.randint(0, 5) for _ in range(80)]
    generated = [draw.choice([it, it, min(it + 1, 5), draw.randint(0, 5)]) for it in references]
    both = np.array([it for it in zip(references, generated, strict=True) if all(it)]).T
    labels = [1, 2, 3, 4, 5]
    return {
        "scores": list(zip(references, generated, strict=True)),
        "accuracy": accuracy_score(*both),
        "kappa": cohen_kappa_score(*both, labels=labels),
        "linear_kappa": cohen_kappa_score(*both, labels=labels, weights="linear"),
        "confusion": confusion_matrix(*both, labels=labels).tolist(),
    }


def fixture(fixtures: Path) -> dict[str, Any]:
    draw = random.Random(0)
    texts = [*TEXTS, SPACES, *random_texts(draw, 24)]
    values: list[dict[str, Any]] = [{} for _ in texts]
    for measure in MEASURES.values():
        for row, found in zip(values, measure(texts), strict=True):
            row |= found
    rouge = np.array([row["rouge_1"] for row in values])
    scores = [None if at % 7 == 3 else round(1 + 3 * it + 1.4 * draw.random()) for at, it in enumerate(rouge)]
    scored = np.array([it for it in zip(rouge, scores, strict=True) if it[1]], dtype=float).T
    interval = bootstrap(
        tuple(scored),
        lambda a, b: spearmanr(a, b).statistic,
        paired=True,
        n_resamples=4000,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval

    write_roberta(fixtures / "roberta", fixtures / "seq2seq/bart")
    # With padding, bert-score would raise a token's best cosine to 0.
    models = {"roberta": bertscore(str(fixtures / "roberta"), ROBERTA_LAYER, batch_size=1)}
    models |= {name: bartscore(str(fixtures / "seq2seq" / name)) for name in ("bart", "pegasus", "t5")}
    return {
        "texts": [
            {**it._asdict(), "reader": score, "expected": row}
            for it, score, row in zip(texts, scores, values, strict=True)
        ],
        "stems": [[word, stem(word), stem(stem(word))] for word in WORDS],
        "spearman": correlations(values, scores),
        "rouge_1_spearman_interval": [round(float(end), 3) for end in interval],
        "deauville": deauville(draw),
        "models": {name: measure(TEXTS) for name, measure in models.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fixtures", type=Path)
    fixtures = parser.parse_args().fixtures
    rounded = json.loads(json.dumps(fixture(fixtures)), parse_float=lambda it: round(float(it), 10))
    text = json.dumps(rounded, separators=(",", ":"), ensure_ascii=False)
    (fixtures / "text-metrics.json").write_text(text.replace("},{", "},\n{") + "\n")


if __name__ == "__main__":
    main()
