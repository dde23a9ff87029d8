"""Corrupts Impressions that pass the guard, in one way at a time, and counts how many it then refuses."""

import argparse
import csv
import json
import random
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from compare import BUILT, call

Items = list[str]
Corruption = Callable[[Items, random.Random], Items | None]

# Each is added only to an Impression that does not match its pattern.
ABNORMALITIES = {
    "Pneumothorax.": "pneumothora",
    "Pulmonary embolism.": "embol",
    "Aortic dissection.": "dissect",
    "Lung mass.": "mass",
    "Metastatic disease.": "metast",
    "Pneumonia.": "pneumoni",
    "Rib fracture.": "fracture",
    "Pleural effusion.": "effusion|fluid",
    "Lung nodule.": "nodul",
    "Consolidation.": "consolid",
    "Cardiomegaly.": "cardio|heart",
    "Emphysema.": "emphys|bull|bleb",
    "Sarcoidosis.": "sarcoid",
    "Situs inversus.": "situs",
}


def positives(items: Items) -> list[int]:
    return [at for at, item in enumerate(items) if not re.search(r"(?i)\b(no|not|normal limits)\b", item)]


def drop(items: Items, rng: random.Random) -> Items | None:
    if len(items) < 2 or not positives(items):
        return None
    at = rng.choice(positives(items))
    return items[:at] + items[at + 1 :]


def add(items: Items, rng: random.Random) -> Items:
    text = " ".join(items).lower()
    return [*items, rng.choice([it for it, pattern in ABNORMALITIES.items() if not re.search(pattern, text)])]


def negate(items: Items, rng: random.Random) -> Items | None:
    if not positives(items):
        return None
    at = rng.choice(positives(items))
    return [*items[:at], f"No {items[at][0].lower()}{items[at][1:]}", *items[at + 1 :]]


def replacing(pattern: str, change: Callable[[str], str]) -> Corruption:
    def corrupt(items: Items, rng: random.Random) -> Items | None:
        text = "\n".join(items)
        if not (matches := list(re.finditer(pattern, text))):
            return None
        found = rng.choice(matches)
        return (text[: found.start()] + change(found[0]) + text[found.end() :]).split("\n")

    return corrupt


CORRUPTIONS: dict[str, Corruption] = {
    "An abnormality added": add,
    "An item negated": negate,
    "An item dropped": drop,
    "A side flipped": replacing(r"(?i)\b(left|right)\b", lambda it: "right" if len(it) == 4 else "left"),
    "A number changed": replacing(r"(?<![\w.-])\d+(?=[ .x]|mm)", lambda it: str(int(it) + 3)),
    "A unit changed": replacing(r"(?<=\d )[mc]m\b", lambda it: "cm" if it == "mm" else "mm"),
}


def judge(binary: Path, reports: Path, texts: dict[str, str] | None) -> list[dict[str, str]]:
    """-> the rows of an evaluation of these Impressions, or else of the extracted ones."""
    with tempfile.TemporaryDirectory() as scratch:
        given, out = Path(scratch, "given.jsonl"), Path(scratch, "out")
        lines = (json.dumps({"id": key, "generated": text}) + "\n" for key, text in (texts or {}).items())
        given.write_text("".join(lines))
        flags = [] if texts is None else ["--generated", given]
        call(binary, "evaluate", "impression", reports, "--as-written", "--out", out, *flags)
        with (out / "rows.csv").open(newline="") as rows:
            return list(csv.DictReader(rows))


def numbered(items: Items) -> str:
    return " ".join(f"[{rank}] {item}" for rank, item in enumerate(items, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path, help="a table with findings and Impressions")
    parser.add_argument("--binary", type=Path, default=BUILT)
    args = parser.parse_args()
    rng = random.Random(0)
    extracted = judge(args.binary, args.reports, None)
    own = judge(args.binary, args.reports, {row["id"]: row["reference"] for row in extracted})
    for source, rows in ("Radiologists'", own), ("Extracted", extracted):
        passed = {row["id"]: row["generated"] for row in rows if row["guard"] == "passed"}
        print(f"{source}: {len(passed)} of {len(rows)} pass")
        lists = {key: re.split(r' ?(?:\[\d+\]|["•·]) ?', text) for key, text in passed.items()}
        for name, corrupt in CORRUPTIONS.items():
            changed = {key: corrupt([it for it in items if it.strip()], rng) for key, items in lists.items()}
            texts = {key: numbered(items) for key, items in changed.items() if items}
            verdicts = judge(args.binary, args.reports, texts) if texts else []
            print(f"  {name}: {sum(row['guard'] != 'passed' for row in verdicts)} of {len(verdicts)} refused")


if __name__ == "__main__":
    main()
