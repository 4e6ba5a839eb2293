"""The JPEG files that builds and servers are timed on."""

import cv2

from tests.fixtures.data import data_folder


def camera_jpegs() -> list[bytes]:
    return [file.read_bytes() for file in sorted(data_folder("camera").glob("*.jpg"))]


def small_jpegs(size: tuple[int, int] = (640, 480)) -> list[bytes]:
    photos = sorted(data_folder("holidays").glob("*.jpg"))[::8]
    resized = (cv2.resize(cv2.imread(str(photo)), size, interpolation=cv2.INTER_CUBIC) for photo in photos)
    return [cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes() for pixels in resized]
