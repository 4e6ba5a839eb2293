"""Index a few photos, serve them, and search through gRPC for crops, masks and a collage."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import skimage.data

LOOKALIKE = Path(sys.executable).with_name("lookalike")
SAMPLES = (
    "astronaut.png camera.png chelsea.png coffee.png hubble_deep_field.jpg ihc.png "
    "motorcycle_left.png motorcycle_right.png retina.jpg rocket.jpg"
)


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
        photos.mkdir(parents=True, exist_ok=True)
        for name in SAMPLES.split():
            shutil.copy2(Path(skimage.data.__file__).with_name(name), photos)
    shutil.rmtree(index, ignore_errors=True)  # It may hold an earlier demo's photos.

    subprocess.run(shown("index", photos.expanduser(), "--index", index))  # A bad file stops nothing.
    listing = [LOOKALIKE, "list", "--index", index, "--limit", "1", "--json"]
    if not (first := subprocess.run(listing, stdout=subprocess.PIPE).stdout):
        sys.exit(f"There are no pictures in {photos}.")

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
