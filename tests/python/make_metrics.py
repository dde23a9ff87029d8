"""Writes tests/fixtures/metrics.json: made-up results, and what the usual libraries make of them.

pip install nltk pycocoevalcap scikit-learn scipy
python make_metrics.py ../fixtures/metrics.json
"""

# No test needs these libraries, so requirements.txt leaves them out.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import json
import random
import re
from pathlib import Path
from typing import Any

import numpy as np
from nltk.stem.snowball import EnglishStemmer
from nltk.translate.meteor_score import single_meteor_score
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.rouge.rouge import Rouge
from scipy.stats import bootstrap
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_auc_score, roc_curve

SCANS, LABELS, THRESHOLD = 60, 18, 0.5
NEVER_TRUE, ALWAYS_TRUE, NEVER_FLAGGED = 3, 7, 11

# Generated, then reference.
TEXTS = [
    ("A nodule is seen in the left lung.", "A nodule is seen in the left lung."),
    ("Nodules are seen in both lungs.", "There is a 6.5 mm nodule in the right lung. No effusion."),
    ("A 65 mm nodule.", "A 6.5 mm nodule, 1.2x3.4 cm at most."),
    ("the the the the the the", "The heart and the aorta are enlarged."),
    ("", "The lungs are clear."),
    ("Fluid.", "Emphysema."),
    ("Thickened bronchial walls; calcified arteries.", "Arterial calcification and wall thickening."),
    ("In the left lung a nodule is seen.", "A nodule is seen in the left lung."),
    ("GROUND-GLASS opacities (both lungs)!", "Ground glass opacity in both lower lobes of the lungs."),
    ("Fluid lies in the left pleural space and in the right pleural space.", "Fluid in the pleural space."),
    ("Sjögren\u2019s cysts at T4\u2013T5.\nNo. 2", "Cysts of SJÖGREN disease at T4. 2 nodes."),
    (
        "The heart is enlarged. Atelectasis is seen in the lower lobe of the left lung.",
        "The trachea is open. The heart is mildly enlarged. Bands of atelectasis are seen in the lower "
        "lobe of the right lung and in the upper lobe of the left lung. The bones are intact.",
    ),
]


class NoSynonyms:
    """Stands where NLTK takes WordNet."""

    def synsets(self, _word: str) -> list[Any]:
        return []


def words(text: str) -> list[str]:
    return re.findall(r"(?:[^\W_]|(?<=[0-9])\.(?=[0-9]))+", text.lower())


def language(texts: list[tuple[str, str]]) -> dict[str, float]:
    pairs = [(words(generated), words(reference)) for generated, reference in texts]
    generated = {at: [" ".join(pair[0])] for at, pair in enumerate(pairs)}
    references = {at: [" ".join(pair[1])] for at, pair in enumerate(pairs)}
    bleu, _ = Bleu(4).compute_score(references, generated, verbose=0)
    stemmer = EnglishStemmer()
    meteor = [single_meteor_score(b, a, stemmer=stemmer, wordnet=NoSynonyms()) for a, b in pairs]
    rouge, _ = Rouge().compute_score(references, generated)
    return {"bleu_1": bleu[0], "bleu_4": bleu[3], "meteor": float(np.mean(meteor)), "rouge_l": rouge}


def detection(truth: np.ndarray, scores: np.ndarray, labels: list[int]) -> dict[str, float | None]:
    """The mean over those of `labels` that define each figure."""
    occurring = [at for at in labels if truth[:, at].any()]
    areas = [roc_auc_score(truth[:, at], scores[:, at]) for at in occurring if not truth[:, at].all()]
    figures = [None] * 3
    if occurring:
        *figures, _ = precision_recall_fscore_support(
            truth, scores > THRESHOLD, labels=occurring, average="macro", zero_division=0
        )
    auroc = float(np.mean(areas)) if areas else None
    return dict(zip(["precision", "recall", "f1", "auroc"], [*figures, auroc], strict=True))


def curves(truth: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    observed, score = calibration_curve(truth, scores, n_bins=10, strategy="uniform", pos_label=True)
    roc = point = np.empty(0)
    if 0 < truth.sum() < len(truth):
        roc = np.transpose(roc_curve(truth, scores)[:2])
        point = confusion_matrix(truth, scores > THRESHOLD, normalize="true")[np.newaxis, :, 1]
    plots = {"roc": roc, "operating_point": point, "calibration": np.transpose([score, observed])}
    return {name: points.round(9).tolist() for name, points in plots.items()}


def auroc_interval(truth: np.ndarray, scores: np.ndarray) -> list[float]:
    """Each two scans in a row are one patient's."""

    def auroc(patients: np.ndarray) -> float:
        scans = np.concatenate([2 * patients, 2 * patients + 1])
        return float(roc_auc_score(truth[scans], scores[scans]))

    patients = (np.arange(SCANS // 2),)
    result = bootstrap(patients, auroc, n_resamples=4000, method="percentile", rng=np.random.default_rng(0))
    return [round(float(end), 3) for end in result.confidence_interval]


def fixture() -> dict[str, Any]:
    draw = random.Random(0).random
    truth = np.array([[draw() < 0.4 for _ in range(LABELS)] for _ in range(SCANS // 2)]).repeat(2, axis=0)
    truth[:, NEVER_TRUE], truth[:, ALWAYS_TRUE] = False, True
    # A patient's scans score alike. Sixteenths make ties, and are exact in any float.
    shared = np.array([[draw() for _ in range(LABELS)] for _ in range(SCANS // 2)]).repeat(2, axis=0)
    own = np.array([[draw() for _ in range(LABELS)] for _ in range(SCANS)])
    sixteenths = np.round(11 * shared + 2 * own + 3 * truth).astype(int)
    sixteenths[:, NEVER_FLAGGED] //= 2
    scores = sixteenths / 16
    return {
        "texts": [{"pair": pair, "expected": language([pair])} for pair in TEXTS],
        "corpus": language(TEXTS),
        "labels": [
            {
                "truth": truth[:, at].astype(int).tolist(),
                "sixteenths": sixteenths[:, at].tolist(),
                "expected": detection(truth, scores, [at]),
                **curves(truth[:, at], scores[:, at]),
            }
            for at in range(LABELS)
        ],
        "mean": detection(truth, scores, list(range(LABELS))),
        "first_auroc_interval": auroc_interval(truth[:, 0], scores[:, 0]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    text = json.dumps(fixture(), separators=(",", ":"))
    parser.parse_args().out.write_text(text.replace("},{", "},\n{") + "\n")


if __name__ == "__main__":
    main()
