"""Scenes that the labelled photos lack: groups, small figures, and cut-outs that are not people."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from lookalike_training.portrait.photos import Photo, Photos
from lookalike_training.portrait.views import frame_head, log_uniform, placement, relight, warp
from lookalike_training.sampling import pick
from lookalike_vision.geometry import Size

_STONES_AND_METALS = np.array(
    [
        (215, 212, 205),
        (150, 150, 148),
        (195, 170, 130),
        (90, 140, 125),
        (70, 58, 45),
        (52, 58, 60),
        (190, 150, 60),
    ]
)


def pick_person(rng: Generator, photos: Photos) -> Photo:
    """A photo of one person with a mask good enough to paste elsewhere."""
    preferred = photos.figures if rng.random() < 0.4 else photos.drawn
    return pick(rng, preferred or photos.drawn or photos.everyday)


def paste(
    rng: Generator, scene: Photo, figure: Photo, height: float, foot: tuple[float, float], *, person: bool
) -> Photo:
    """Lay the masked part of ``figure`` over ``scene``.

    ``height`` is a share of the scene's height. ``foot`` is where the middle of the figure's lower edge goes,
    in fractions of the scene's sides.
    """
    size = Size(*scene.mask.shape[::-1])
    x, y, wide, high = cv2.boundingRect(figure.mask)
    scale = height * size.height / max(high, wide / 2)
    matrix = placement(rng, np.array([x + wide / 2, y + high]), np.multiply(foot, size), scale, 3)
    # The trust plane marks what the source covers; dividing by it undoes the dark rim of the empty border.
    laid = warp(figure, matrix, size, cv2.BORDER_CONSTANT)
    pixels = cv2.divide(laid.pixels, cv2.merge([laid.trust] * 3), scale=255)
    pixels = relight(rng, replace(laid, pixels=pixels), 0.6).pixels
    alpha = laid.mask if rng.random() < 0.5 else cv2.GaussianBlur(laid.mask, (3, 3), 0.6)
    over = alpha / np.float32(255)
    under = 1 - over

    columns, rows = np.floor(scene.landmarks.mean(axis=1)).astype(int).T
    faces = [*scene.landmarks[alpha[rows, columns] < 128], *laid.landmarks]
    faces.sort(key=lambda face: -np.ptp(face, axis=0).sum())
    return Photo(
        scene.name,
        cv2.blendLinear(pixels, scene.pixels, over, under),
        cv2.blendLinear(np.full_like(alpha, 255 * person), scene.mask, over, under),
        np.maximum(scene.trust, alpha),
        np.array(faces).reshape(-1, 5, 2),
    )


def add_people(rng: Generator, scene: Photo, photos: Photos) -> Photo:
    """One to six people: walking in a street, posing side by side, or scattered at any size."""
    count = int(rng.choice((1, 2, 3, 4, 5, 6), p=(0.3, 0.3, 0.2, 0.1, 0.06, 0.04)))
    layout = rng.choice(("street", "posed", "scattered"), p=(0.35, 0.2, 0.45))
    tallest, horizon = log_uniform(rng, 0.3, 1.1), rng.uniform(0.2, 0.5)
    for nearness in np.sort(rng.uniform(0.5, 1.0, count)):
        close = layout == "posed" or (layout == "scattered" and rng.random() < 0.55)
        if layout == "street":
            height = tallest * nearness
            bottom = horizon + 0.75 * height
        else:
            height = rng.uniform(0.3, 0.85) if close else rng.uniform(0.25, 0.98)
            bottom = 1.02 if layout == "posed" or rng.random() < 0.4 else rng.uniform(height, 1.0)
        figure = pick_person(rng, photos)
        if close:
            figure = frame_head(rng, figure, Size(120, 128))
        scene = paste(rng, scene, figure, height, (rng.uniform(0.08, 0.92), bottom), person=True)
    return scene


def add_thing(rng: Generator, scene: Photo, thing: Photo, heights: tuple[float, float]) -> Photo:
    """Paste something that is not a person, so that a pasted edge is no sign of one."""
    height = log_uniform(rng, *heights)
    foot = (rng.uniform(0.15, 0.85), rng.uniform(min(height, 1.0), 1.05))
    return paste(rng, scene, thing, height, foot, person=False)


def on_backdrop(rng: Generator, person: Photo, backdrop: Photo) -> Photo:
    """The person before another background of the same size, which may be out of focus or a plain wall."""
    choice, behind = rng.random(), backdrop.pixels
    if choice < 0.5:
        behind = cv2.GaussianBlur(behind, (0, 0), log_uniform(rng, 0.6, 4))
    if choice < 0.2:
        wall = np.full_like(behind, np.clip(rng.uniform(0, 270) + rng.normal(0, 15, 3), 0, 255))
        behind = cv2.addWeighted(wall, 0.9, behind, 0.1, 0)
    over = cv2.GaussianBlur(person.mask, (0, 0), rng.uniform(0.4, 1.2)) / np.float32(255)
    return replace(person, pixels=cv2.blendLinear(person.pixels, behind, over, 1 - over))


def carve(rng: Generator, person: Photo) -> Photo:
    """A statue of the person: one material, with the photo's detail as relief, lit from one side."""
    grey = cv2.cvtColor(person.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = np.tanh((cv2.GaussianBlur(grey, (0, 0), 1.0) - cv2.blur(grey, (11, 11))) / 25)
    body = cv2.blur(np.sqrt(cv2.distanceTransform(person.mask, cv2.DIST_L2, 3)), (7, 7))
    down, across = np.gradient(4 * body + cv2.blur(grey, (7, 7)) / 20)
    shading = np.tanh(rng.normal(0, 0.7) * across + rng.uniform(0.2, 0.9) * down)
    stains = sum(
        cv2.resize(rng.normal(0, rng.uniform(0.01, 0.08), (cells, cells)), grey.shape[::-1])
        for cells in (8, 30, 120)
    )
    tone = rng.uniform(0, 0.5) * (grey / 255 - 0.5)
    light = 0.85 + rng.uniform(0.1, 0.3) * detail + 0.4 * shading + tone + stains
    pixels = light[..., None] * rng.choice(_STONES_AND_METALS) * rng.normal(1, 0.04, 3)
    return replace(person, pixels=np.clip(pixels, 0, 255).astype(np.uint8))
