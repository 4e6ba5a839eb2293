"""What tags and RAW files add to the cost of indexing, and how well a decode's memory is foreseen."""

import io
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from benchmarks.harness import milliseconds_each, models, print_table, run_parts, work_folder
from lookalike_vision.decoding import decode, memory_needed, preview
from lookalike_vision.embedded import read_tags
from lookalike_vision.features import DEFAULT_FEATURES, FEATURES, Bins, ImageContext
from tests.fixtures.data import data_folder

_PEAK = """
import pathlib, re, sys
from lookalike_vision import decoding
def kilobytes(name):
    return int(re.search(name + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
data = pathlib.Path(sys.argv[1]).read_bytes()
decoding.measure(data)
before = kilobytes("VmRSS")
decoding.decode(data, int(sys.argv[2]))
print(1024 * (kilobytes("VmHWM") - before))
"""


def tags() -> None:
    """The default features of a camera JPEG, and reading its tags."""
    networks = models().including(name for one in DEFAULT_FEATURES for name in FEATURES[one].models)

    def describe(data: bytes) -> None:
        context = ImageContext.of(data, Bins(), networks)
        for name in DEFAULT_FEATURES:
            FEATURES[name].describe(context)

    files = [path.read_bytes() for path in sorted(data_folder("camera").glob("*.jpg"))]
    rivals = {
        "Describing": describe,
        "Describing and reading the tags": lambda one: (describe(one), read_tags(one)),
    }
    taken = milliseconds_each(rivals, files, rounds=25)
    rows = [[name, each, each / taken["Describing"]] for name, each in taken.items()]
    print_table("A camera JPEG", ["", "ms", "Ratio"], rows)


def raw() -> None:
    """A camera JPEG alone, and as the preview inside a DNG of 25 MB."""
    jpeg = data_folder("camera/pixel6pro_01.jpg").read_bytes()
    files = {
        "The JPEG": jpeg,
        "A DNG with it as its preview": _dng(jpeg, True),
        "One with no preview": _dng(jpeg, False),
    }
    taken = milliseconds_each(
        {name: lambda _, data=data: preview(data) for name, data in files.items()}, [0], 9
    )
    rows = [[name, each, each / taken["The JPEG"]] for name, each in taken.items()]
    print_table("Decoding for an index", ["", "ms", "Ratio"], rows)


def memory() -> None:
    """The peak of one decode of 12.5 megapixels in a new process, on Linux."""
    rows = []
    for path in _encodings():
        row: list[object] = [path.name]
        for long_side in (384, 5_000):
            peak = int(subprocess.check_output([sys.executable, "-c", _PEAK, path, str(long_side)]))
            row += [memory_needed(path, long_side) / 1e6, peak / 1e6]
        rows.append(row)
    print_table("MB", ["", "At 384 px, foreseen", "Measured", "At full size, foreseen", "Measured"], rows)


def _dng(jpeg: bytes, with_preview: bool) -> bytes:
    pixels = np.asarray(Image.open(io.BytesIO(jpeg)))
    camera = [(271, "s", 0, "Acme"), (272, "s", 0, "One"), (50706, "B", 4, (1, 4, 0, 0))]
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        if with_preview:
            layout = {
                "shape": pixels.shape,
                "dtype": "u1",
                "rowsperstrip": len(pixels),
                "compression": "jpeg",
            }
            writer.write(iter([jpeg]), subfiletype=1, subifds=1, extratags=camera, **layout)
        writer.write(pixels[..., 1] * np.uint16(257), photometric="cfa", extratags=camera + mosaic)
    return file.getvalue()


def _encodings() -> list[Path]:
    """One photo in each format."""
    folder, source = work_folder() / "encodings", data_folder("camera/pixel6pro_01.jpg")
    if not folder.exists():
        folder.mkdir()
        pillow_heif.register_heif_opener()
        pixels = decode(source).pixels
        image = Image.fromarray(pixels)
        for name, options in {
            "baseline.jpg": {},
            "progressive.jpg": {"progressive": True},
            "plain.png": {"compress_level": 0},
            "lossy.webp": {"method": 0},
            "lossy.avif": {"speed": 10},
            "lossy.heic": {"enc_params": {"preset": "ultrafast"}},
            "plain.tiff": {},
        }.items():
            image.save(folder / name, **options)
        Image.fromarray(np.dstack([pixels, pixels[..., 0]])).save(folder / "alpha.png", compress_level=0)
        tifffile.imwrite(folder / "deep.tiff", pixels * np.uint16(257), compression="packbits")
        (folder / "lossy.jxl").write_bytes(imagecodecs.jpegxl_encode(pixels, distance=2, effort=1))
        (folder / "sensor.dng").write_bytes(_dng(source.read_bytes(), False))
    return sorted(folder.iterdir())


if __name__ == "__main__":
    run_parts(tags, raw, memory)
