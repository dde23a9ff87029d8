"""Each text metric by the library that defines it, for make_text_metrics.py and bench_metrics.py.

pip install bert-score nltk pycocoevalcap rouge-score sacrebleu scikit-learn scipy
pip install --no-deps summ-eval
"""

# No test needs these libraries, so requirements.txt leaves them out.
# mypy: disable-error-code="import-not-found, import-untyped"

import re
from collections.abc import Callable
from typing import NamedTuple

import torch
from bert_score import BERTScorer
from nltk.stem.snowball import EnglishStemmer
from nltk.translate.meteor_score import single_meteor_score
from pycocoevalcap.cider.cider import Cider
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF
from summ_eval.data_stats_utils import Fragments
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from make_metrics import NoSynonyms, words

BARTSCORE_BATCH = 4
MAX_TOKENS = 1024


class Texts(NamedTuple):
    generated: str
    reference: str
    findings: str


# For each text, its values by ctscribe's keys.
type Values = list[dict[str, float | None]]
type Measure = Callable[[list[Texts]], Values]


def tokens(text: str) -> list[str]:
    """The words, and each mark between them."""
    return re.findall(r"(?:[^\W_]|(?<=[0-9])\.(?=[0-9]))+|\S", text.lower())


def rouge(texts: list[Texts]) -> Values:
    def by_line(text: str) -> str:
        return re.sub(r"(?<=[.!?])\s", "\n", text)

    scorer = RougeScorer(["rouge1", "rouge2", "rouge3", "rougeL", "rougeLsum"], use_stemmer=True)
    scores = [scorer.score(by_line(it.reference), by_line(it.generated)) for it in texts]
    return [{f"rouge_{name[5:].lower()}": it.fmeasure for name, it in row.items()} for row in scores]


def bleu(texts: list[Texts]) -> Values:
    scorer = BLEU(tokenize="none", effective_order=True)
    pairs = [(" ".join(tokens(it.generated)), " ".join(tokens(it.reference))) for it in texts]
    return [{"bleu": scorer.sentence_score(a, [b]).score / 100} for a, b in pairs]


def meteor(texts: list[Texts]) -> Values:
    tools = {"stemmer": EnglishStemmer(), "wordnet": NoSynonyms()}
    return [
        {"meteor": single_meteor_score(words(it.reference), words(it.generated), **tools)} for it in texts
    ]


def chrf(texts: list[Texts]) -> Values:
    scorers = {"chrf": CHRF(), "chrf_10": CHRF(char_order=10)}
    return [
        {
            key: scorer.sentence_score(it.generated, [it.reference]).score / 100
            for key, scorer in scorers.items()
        }
        for it in texts
    ]


def cider(texts: list[Texts]) -> Values:
    references = {at: [" ".join(words(it.reference))] for at, it in enumerate(texts)}
    generated = {at: [" ".join(words(it.generated))] for at, it in enumerate(texts)}
    return [{"cider": float(it)} for it in Cider().compute_score(references, generated)[1]]


def fragments(texts: list[Texts]) -> Values:
    def novelty(summary: list[str], source: list[str], length: int) -> float | None:
        ours, theirs = (
            set(zip(*(it[at:] for at in range(length)), strict=False)) for it in (summary, source)
        )
        return len(ours - theirs) / len(ours) if ours else None

    def statistics(summary: list[str], source: list[str]) -> dict[str, float | None]:
        found = Fragments(summary, source)
        values = {
            "compression": found.compression(),
            "coverage": found.coverage(),
            "density": found.density(),
        }
        values |= {f"novel_{length}": novelty(summary, source, length) for length in (1, 2, 3)}
        return values if source else dict.fromkeys(values)

    return [statistics(tokens(it.generated), tokens(it.findings)) for it in texts]


MEASURES: dict[str, Measure] = {
    "rouge_1": rouge,
    "bleu": bleu,
    "meteor": meteor,
    "chrf": chrf,
    "cider": cider,
    "compression": fragments,
}


def unwrapped(texts: list[Texts]) -> list[list[str]]:
    """The generated texts and the references, each on one line."""
    return [[it[at].replace("\n", " ") for it in texts] for at in (0, 1)]


def bertscore(model: str, layer: int, batch_size: int = 64) -> Measure:
    scorer = BERTScorer(model_type=model, num_layers=layer, device="cpu")

    def measure(texts: list[Texts]) -> Values:
        # bert-score means to give an empty text 0, and fails on one with transformers 5.
        given = [it for it in texts if it.generated.strip()]
        found = scorer.score(*unwrapped(given), batch_size=batch_size)
        scores = dict(zip(given, torch.stack(found, dim=1).tolist(), strict=True))
        keys = ["bertscore_precision", "bertscore_recall", "bertscore"]
        return [dict(zip(keys, scores.get(it, [0.0] * 3), strict=True)) for it in texts]

    return measure


def bartscore(model: str) -> Measure:
    tokenizer, network = AutoTokenizer.from_pretrained(model), AutoModelForSeq2SeqLM.from_pretrained(model)
    limit = min(MAX_TOKENS, getattr(network.config, "max_position_embeddings", MAX_TOKENS))

    @torch.inference_mode()
    def likelihoods(sources: list[str], targets: list[str]) -> list[float]:
        """The mean log-probability of each target's tokens."""
        source, target = (
            tokenizer(it, max_length=limit, truncation=True, padding=True, return_tensors="pt")
            for it in (sources, targets)
        )
        logits = network(source.input_ids, source.attention_mask, labels=target.input_ids).logits
        chosen = logits.float().log_softmax(-1).gather(2, target.input_ids.unsqueeze(2)).squeeze(2)
        return ((chosen * target.attention_mask).sum(1) / target.attention_mask.sum(1)).tolist()

    def measure(texts: list[Texts]) -> Values:
        values: Values = []
        for start in range(0, len(texts), BARTSCORE_BATCH):
            generated, references = unwrapped(texts[start : start + BARTSCORE_BATCH])
            for p, r in zip(
                likelihoods(references, generated), likelihoods(generated, references), strict=True
            ):
                values.append(
                    {"bartscore": 2 * p * r / (p + r), "bartscore_precision": p, "bartscore_recall": r}
                )
        return values

    return measure
