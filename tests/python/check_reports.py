"""Reads ctscribe's DICOM objects with highdicom and pydicom: check_reports.py FOLDER ...

Each folder holds one report as `<kind>.dcm` for every kind, and `expected.json` with the patient's
name and the report that they were made from. `tests/it/reports/interop.rs` writes them and runs this.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import highdicom as hd
import pydicom
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

KINDS = ["narrative", "basic-text", "measurements", "picture", "pdf"]
PRIVATE_SCHEME = "99CTSCRIBE"
ABSENT = Code("373572006", "SCT", "Clinical finding absent")

Report = dict[str, Any]


def private(value: str) -> Code:
    return Code(value, PRIVATE_SCHEME, value)


def private_code(concept: pydicom.Dataset) -> pydicom.Dataset:
    """A label's stable key: the concept itself, or the equivalent beside a public one."""
    (code,) = concept.get("EquivalentCodeSequence", [concept])
    assert code.CodingSchemeDesignator == PRIVATE_SCHEME
    return code


def check_narrative(folder: Path, report: Report) -> None:
    document = hd.sr.srread(folder / "narrative.dcm")
    assert isinstance(document, hd.sr.EnhancedSR)
    (root,) = document.content
    assert root.template_id == "2000"
    texts = hd.sr.utils.find_content_items(root, value_type="TEXT", recursive=True)
    assert "AI draft, not reviewed" in texts[0].TextValue

    def lines(name: Code) -> list[str]:
        return [item.TextValue for item in hd.sr.utils.find_content_items(root, name=name, recursive=True)]

    assert lines(codes.LN.Request) == [report["facts"]["indication"]]
    assert lines(codes.DCM.Impression) == report["impression"].splitlines()
    sentences = {finding["sentence"] for finding in report["findings"] if finding["present"]}
    assert sentences <= set(lines(codes.DCM.Finding))

    # highdicom has no class for Basic Text SR.
    basic = pydicom.dcmread(folder / "basic-text.dcm")
    assert basic.ContentSequence == pydicom.dcmread(folder / "narrative.dcm").ContentSequence


def check_number(group: Any, name: Code, expected: float, unit: str, tolerance: float) -> None:
    (measurement,) = group.get_measurements(name=name)
    assert measurement.unit.value == unit
    assert math.isclose(measurement.value, expected, abs_tol=tolerance), (name, measurement.value, expected)


def check_findings(content: Any, groups: dict[str, Any], findings: list[Report]) -> None:
    keys = set()
    for finding in findings:
        group = groups.pop(finding["label"])
        evaluations = group.get_qualitative_evaluations()
        if finding["present"]:
            assert not evaluations
            concept = group.finding_type
        else:
            assert group.finding_type is None
            (evaluation,) = evaluations
            assert evaluation.name == ABSENT
            concept = evaluation.value
        assert private_code(concept).CodeMeaning == finding["label"]
        keys.add(private_code(concept).CodeValue)
        assert len(content.get_image_measurement_groups(finding_type=concept)) == finding["present"]
        check_number(group, private("SCORE"), finding["score"], "1", 1e-6)
        assert len(group.get_measurements()) == 1
    assert len(keys) == len(findings)


def check_lungs(groups: dict[str, Any], expected: Report) -> None:
    both = groups["Both lungs"]
    check_number(both, codes.DCM.AttenuationCoefficient, expected["mean_hu"], "[hnsf'U]", 0.05)
    check_number(both, private("PERC15"), expected["perc15_hu"], "[hnsf'U]", 0.05)
    check_number(both, private("LAA950"), expected["laa950_percent"], "%", 0.005)
    assert all("1 mm" in it.method.meaning for it in both.get_measurements() if it.name != codes.SCT.Volume)
    for identifier, side, key in [
        ("Both lungs", codes.SCT.Bilateral, "lung_volume_ml"),
        ("Left lung", codes.SCT.Left, "left_lung_volume_ml"),
        ("Right lung", codes.SCT.Right, "right_lung_volume_ml"),
    ]:
        group = groups.pop(identifier)
        (site,) = group.finding_sites
        assert (site.value, site.laterality) == (codes.SCT.Lung, side)
        assert group.finding_type is None
        check_number(group, codes.SCT.Volume, expected[key], "ml", 0.05)


def check_measurements(folder: Path, report: Report) -> None:
    document = hd.sr.srread(folder / "measurements.dcm")
    assert isinstance(document, hd.sr.Comprehensive3DSR)
    content = document.content
    assert isinstance(content, hd.sr.MeasurementReport)
    (observer,) = content.get_observer_contexts()
    assert observer.observer_type == codes.DCM.Device
    found = content.get_image_measurement_groups()
    groups = {str(group.tracking_identifier): group for group in found}
    assert len(groups) == len({group.tracking_uid for group in found}) == len(found)
    check_findings(content, groups, report["findings"])
    check_lungs(groups, report["measurements"])
    assert not groups
    if reason := report["not_assessed"]:
        comments = hd.sr.utils.find_content_items(content[0], name=codes.DCM.Comment, recursive=True)
        assert any(reason in comment.TextValue for comment in comments)


def check(folder: Path) -> None:
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    objects = {kind: pydicom.dcmread(folder / f"{kind}.dcm") for kind in KINDS}
    for kind, data_set in objects.items():
        assert str(data_set.PatientName) == expected["patient_name"], (kind, data_set.PatientName)
    assert objects["picture"].pixel_array.shape[1:] == (1024, 3)
    pdf = objects["pdf"].EncapsulatedDocument[: objects["pdf"].EncapsulatedDocumentLength]
    assert pdf.startswith(b"%PDF-") and pdf.endswith(b"%%EOF")
    check_narrative(folder, expected["report"])
    check_measurements(folder, expected["report"])


if __name__ == "__main__":
    for name in sys.argv[1:]:
        check(Path(name))
    print(f"{len(sys.argv) - 1} reports are as expected")
