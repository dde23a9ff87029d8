"""Writes tests/fixtures/images: one small generated scan as other toolkits encode it, and its HU.

Needs DCMTK, gdcmconv, ojph_compress, and pydicom with pyjpegls.
"""

import struct
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import jpeg_ls  # type: ignore  # it has no types, and only this script needs it
import numpy as np
import torch
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from ctagrg import Sizes, model_input

FOLDER = Path(__file__).parent.parent / "fixtures" / "images"
SPACING_MM = (2.5, 0.8, 0.9)
# Bits Stored, Pixel Representation and Rescale Intercept. The last spreads values around 32,768.
STORAGE = {"": (12, 0, -1024), "signed": (16, 1, 0), "signed-13": (13, 1, 0), "high": (16, 0, -32768)}


def scan() -> np.ndarray:
    """A noisy disc with one bright pixel, in flat air, so that run modes are used too."""
    z, y, x = np.indices((8, 12, 20))
    tissue = 40 * z - 30 * x + np.random.default_rng(1).integers(-60, 60, z.shape)
    hu = np.where(np.hypot(y - 6, x - 11) < 5 + z % 3, tissue, -1024)
    hu[:, 5, 9] = 3071
    return hu.astype("<i2")


def item(**attributes: object) -> list[Dataset]:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return [dataset]


def image(storage: str) -> Dataset:
    bits, signed, intercept = STORAGE[storage]
    stored: np.ndarray = (scan().astype(int) - intercept).astype("<i2" if signed else "<u2")
    shared = item(
        PixelMeasuresSequence=item(PixelSpacing=list(SPACING_MM[1:]), SliceThickness=SPACING_MM[0]),
        PlaneOrientationSequence=item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
        PixelValueTransformationSequence=item(RescaleIntercept=intercept, RescaleSlope=1, RescaleType="HU"),
    )
    positions = [item(ImagePositionPatient=[0, 0, z * SPACING_MM[0]]) for z in range(len(stored))]
    [dataset] = item(
        SOPClassUID=uid.EnhancedCTImageStorage,
        SOPInstanceUID="2.25.3",
        SeriesInstanceUID="2.25.2",
        StudyInstanceUID="2.25.1",
        Modality="CT",
        SharedFunctionalGroupsSequence=shared,
        PerFrameFunctionalGroupsSequence=[item(PlanePositionSequence=it)[0] for it in positions],
    )
    dataset.set_pixel_data(stored, "MONOCHROME2", bits, generate_instance_uid=False)
    return dataset


def save(dataset: Dataset, name: str) -> Path:
    path = FOLDER / f"{name}.dcm"
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def by_tool(name: str, storage: str, command: str) -> None:
    path = save(image(storage), name)
    subprocess.run([*command.split(), path, path], check=True)


def by_encoder(name: str, storage: str, syntax: uid.UID, encode: Callable[[np.ndarray], bytes]) -> None:
    dataset = image(storage)
    dataset.PixelData = encapsulate([bytes(encode(frame)) for frame in dataset.pixel_array])
    dataset["PixelData"].VR, dataset.file_meta.TransferSyntaxUID = "OB", syntax
    save(dataset, name)


def by_pydicom(name: str, storage: str, syntax: uid.UID) -> None:
    dataset = image(storage)
    dataset.compress(syntax, generate_instance_uid=False)
    save(dataset, name)


def high_throughput(frame: np.ndarray, order: str, reversible: bool = True) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        raw, stream = Path(scratch, "frame.yuv"), Path(scratch, "frame.j2c")
        frame.tofile(raw)
        options = f"-reversible {str(reversible).lower()} -num_decomps 2 -prog_order {order}"
        options += " -num_comps 1 -bit_depth 16 -signed false"
        options += f" -downsamp {{1,1}} -dims {{{frame.shape[1]},{frame.shape[0]}}}"
        subprocess.run(["ojph_compress", "-i", raw, "-o", stream, *options.split()], check=True)
        return stream.read_bytes()


def restarted(frame: np.ndarray, encode: Callable[[np.ndarray], bytes], interval: int) -> bytes:
    """Strips of five rows, each coded as an image of its own, joined by restart markers."""
    streams = [bytes(encode(frame[row : row + 5])) for row in range(0, len(frame), 5)]
    whole = bytes(encode(frame))
    header, scan_header = (whole[: whole.index(b"\xff\xda")], whole[whole.index(b"\xff\xda") :][:10])
    scans = [stream[stream.index(b"\xff\xda") + 10 : stream.rindex(b"\xff\xd9")] for stream in streams]
    markers = [bytes([0xFF, 0xD0 + n]) for n in range(len(scans) - 1)] + [b"\xff\xff\xd9"]
    coded = b"".join(scan + marker for scan, marker in zip(scans, markers, strict=True))
    return header + b"\xff\xdd\0\4" + interval.to_bytes(2) + scan_header + coded


def plain_jpeg(frame: np.ndarray) -> bytes:
    """Lossless JPEG with predictor 1 and codes of five bits, since no tool writes restart markers."""
    samples: np.ndarray = frame.astype(int)
    predictions = np.hstack([np.vstack([[1 << 15], samples[:-1, :1]]), samples[:, :-1]])
    bits = ""
    for difference in ((samples - predictions + 32768) % 65536 - 32768).ravel().tolist():
        size = abs(difference).bit_length()
        bits += f"{size:05b}" + f"{(difference - (difference < 0)) % 65536:016b}"[16 - size % 16 :]
    bits += "1" * (-len(bits) % 8)
    coded = int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")
    start = struct.pack(">3HB2H4B", 0xFFD8, 0xFFC3, 11, 16, *frame.shape, 1, 1, 0x11, 0)
    table = b"\xff\xc4\0\x24\0" + bytes([0, 0, 0, 0, 17] + [0] * 11) + bytes(range(17))
    return start + table + b"\xff\xda\0\x08\1\1\0\1\0\0" + coded + b"\xff\xd9"


def plain_jpeg_ls(frame: np.ndarray) -> bytes:
    return bytes(jpeg_ls.encode_buffer(frame.tobytes(), *frame.shape, 1, 16))


def write_lossless() -> None:
    save(image(""), "lossless/explicit")
    for name, storage, command in [
        ("implicit-dcmtk", "signed-13", "dcmconv +ti -e"),
        ("big-endian-dcmtk", "signed", "dcmconv +tb"),
        ("deflated-dcmtk", "", "dcmconv +td"),
        ("rle-dcmtk", "signed", "dcmcrle"),
        ("jpeg-sv1-dcmtk", "signed", "dcmcjpeg +e1"),
        ("jpeg-sv1-gdcm", "", "gdcmconv --jpeg"),
        *[(f"jpeg-sv{n}-dcmtk", list(STORAGE)[n % 4], f"dcmcjpeg +el +sv {n}") for n in range(2, 8)],
        ("jpeg-ls-dcmtk", "signed", "dcmcjpls"),
        ("jpeg-ls-presets-dcmtk", "", "dcmcjpls +t1 5 +t2 20 +t3 90 +rs 32"),
        ("jpeg-ls-gdcm", "high", "gdcmconv --jpegls"),
        ("jpeg-2000-gdcm", "signed", "gdcmconv --j2k"),
    ]:
        by_tool(f"lossless/{name}", storage, command)
    by_pydicom("lossless/rle-pydicom", "high", uid.RLELossless)
    by_pydicom("lossless/jpeg-ls-pydicom", "signed-13", uid.JPEGLSLossless)
    by_encoder(
        "lossless/jpeg-2000-ht-openjph", "high", uid.HTJ2KLossless, lambda it: high_throughput(it, "LRCP")
    )
    by_encoder(
        "lossless/jpeg-2000-rpcl-openjph", "", uid.HTJ2KLosslessRPCL, lambda it: high_throughput(it, "RPCL")
    )
    by_encoder(
        "lossless/jpeg-restarts", "", uid.JPEGLosslessSV1, lambda it: restarted(it, plain_jpeg, 5 * 20)
    )
    by_encoder(
        "lossless/jpeg-ls-restarts", "high", uid.JPEGLSLossless, lambda it: restarted(it, plain_jpeg_ls, 5)
    )


def write_lossy() -> None:
    """Each under the label of its lossless kin."""
    by_tool("lossy/jpeg", "", "dcmcjpeg +el +pt 2")
    by_encoder("lossy/jpeg-ls", "", uid.JPEGLSLossless, lambda it: jpeg_ls.encode_array(it, 2))
    by_encoder("lossy/jpeg-2000", "", uid.JPEG2000Lossless, lambda it: high_throughput(it, "LRCP", False))


def main() -> None:
    write_lossless()
    write_lossy()
    scan().tofile(FOLDER / "hu.i16")
    z, y, x = SPACING_MM
    sizes = Sizes(shape=(16, 18, 9), spacing_mm=(1.5, 0.75, 1.3))
    hu = torch.from_numpy(scan()).float().transpose(1, 2).contiguous()
    model_input(hu, (z, x, y), sizes).numpy().tofile(FOLDER / "resampled.f32")


if __name__ == "__main__":
    main()
