"""Index a few photos, serve them, and search through gRPC for crops, masks and a collage."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import skimage.data
from PIL import Image, ImageOps

LOOKALIKE = Path(sys.executable).with_name("lookalike")
SAMPLES = {
    "astronaut": "astronaut.png",
    "cat": "chelsea.png",
    "coffee": "coffee.png",
    "motorcycle": "motorcycle_left.png",
    "photographer": "camera.png",
    "rocket": "rocket.jpg",
}


def write_samples(folder: Path) -> None:
    """Four views of each of scikit-image's photos: as it is, closer, tinted blue, and grey."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in SAMPLES.items():
        photo = Image.open(Path(skimage.data.__file__).with_name(file)).convert("RGB")
        width, height = photo.size
        left = photo.crop((0, 0, width * 0.8, height * 0.85))
        views = {
            "": photo,
            "_close": photo.crop((width * 0.2, height * 0.05, width * 0.8, height * 0.8)),
            "_blue": ImageOps.colorize(ImageOps.mirror(photo).convert("L"), "#001030", "white", "#3f7fd0"),
            "_grey": left.convert("L"),
        }
        for suffix, view in views.items():
            view.save(folder / f"{name}{suffix}.jpg", quality=90)


def shown(*arguments: object) -> list[str]:
    words = [str(argument) for argument in arguments]
    print(f"\n$ lookalike {shlex.join(words)}", flush=True)
    return [str(LOOKALIKE), *words]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="a folder for the index and the results")
    parser.add_argument("--photos", type=Path, help="your own photos, in place of scikit-image's")
    options = parser.parse_args()
    photos, index = options.photos or options.out / "photos", options.out / "photos.idx"
    if not options.photos:
        write_samples(photos)
    shutil.rmtree(index, ignore_errors=True)  # It may hold an earlier demo's photos.

    subprocess.run(shown("index", photos.expanduser(), "--index", index))  # A bad file stops nothing.
    listing = [LOOKALIKE, "list", "--index", index, "--limit", "1", "--json"]
    if not (first := subprocess.run(listing, stdout=subprocess.PIPE).stdout):
        sys.exit(f"There are no pictures in {photos}.")

    if not options.photos:
        search = ("search", photos / "coffee_blue.jpg", "--index", index, "-k", 4)
        print(
            "\nColour alone answers a blue cup with other blue pictures. The default search finds the cups."
        )
        subprocess.run(shown(*search, "--by", "color"), check=True)
        subprocess.run(shown(*search), check=True)

    serve = shown("serve", "--index", index, "--listen", "127.0.0.1:0", "--json")
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
        try:
            address = json.loads(server.stdout.readline())["address"]
            extras = ("--crop", "1:1", "--crop", "16:9", "--mask", "--collage", "1600x900")
            search = shown(
                "search",
                json.loads(first)["id"],
                "--server",
                address,
                *extras,
                "--out",
                options.out / "results",
            )
            subprocess.run(search, check=True)
        finally:
            server.terminate()
    print("\nTo look at the results in a browser, run this and open http://127.0.0.1:8080\n")
    print(f"    {shlex.quote(str(LOOKALIKE))} serve --index {shlex.quote(str(index))} --http 127.0.0.1:8080")


if __name__ == "__main__":
    main()
