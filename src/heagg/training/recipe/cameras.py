"""Imaginary cameras, each of which spoils every 250×250 LFW photo in its own way.

A camera is a chain of one to three random flaws. What a flaw draws from `camera` is the same for
all its photos, and what it draws from `shot` is not.
"""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageFilter

type Pixels = NDArray[Any]

SIDE = 250
# Pixels as complex numbers, with the nose at 0, the eyes near ∓0.18 − 0.16i and the chin at 0.45i.
_PLANE = (np.arange(SIDE) - 125 + 1j * (np.arange(SIDE)[:, None] - 132)) / 125
_LUMA = np.array([0.299, 0.587, 0.114])


def photograph(photo: Image.Image, number: int, shot: Generator) -> Image.Image:
    """The photo as the camera with this number would have taken it."""
    camera, pixels = np.random.default_rng(number), np.asarray(photo, np.float32)
    for flaw in np.sort(camera.integers(len(_FLAWS), size=camera.choice([1, 1, 2, 2, 3]))):
        pixels = _FLAWS[flaw](pixels, camera, shot).clip(0, 255)
    return _image(pixels)


def _lens(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    centre, bulge = complex(*camera.normal(0, 0.1, 2)), camera.uniform(-0.5, 1.6)
    place = _PLANE - centre
    return _warped(pixels, centre + place * (1 + bulge * (np.abs(place) ** 2 - 0.25)))


def _slant(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    stretch, keystone = (complex(*camera.normal(0, spread, 2)) for spread in (0.13, 0.35))
    depth = (1 + (_PLANE * keystone).real).clip(0.2)
    return _warped(pixels, (_PLANE + stretch * _PLANE.conj()) / depth)


def _ripple(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    cells = round(2 ** camera.uniform(2, 6))
    shift = (_field(camera, cells) + 1j * _field(camera, cells)) * camera.uniform(0.1, 0.5) / cells
    return _warped(pixels, _PLANE + shift - camera.integers(2) * shift[:, ::-1].conj())


def _youth(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    """A child's proportions: large eyes, a small nose, a short jaw and smooth skin."""
    place = _PLANE + 1j * camera.uniform(0.1, 0.5) * (_PLANE.imag + 0.16).clip(0)
    for centre, growth in ((-0.18 - 0.16j, 0.4), (0.18 - 0.16j, 0.4), (0.03j, -0.5), (0.2j, -0.4)):
        nearness = np.exp(-(np.abs(_PLANE - centre) ** 2) / 0.02)
        place = place - growth * camera.uniform(0.5, 1) * nearness * (_PLANE - centre)
    return _smoothing(_warped(pixels, place), camera, camera)


def _cover(pixels: Pixels, camera: Generator, shot: Generator) -> Pixels:
    """Things that are worn, or stuck on the lens."""
    for _ in range(camera.integers(1, 4)):
        place = _PLANE + complex(*shot.normal(0, 0.01, 2))
        across = np.abs(place.real) if camera.random() < 0.7 else place.real
        x, y, width, height = camera.uniform((0, -0.5, 0.04, 0.03), (0.25, 0.4, 0.4, 0.22))
        reach = np.abs((across - x) / width) ** 3 + np.abs((place.imag - y) / height) ** 3
        shape = (reach < 1) & (reach > camera.choice([-1, -1, 0.5]))
        opacity = shape[..., None] * min(1, camera.uniform(0.3, 1.5))
        pixels = pixels + opacity * (camera.uniform(0, 255) + camera.normal(0, 35, 3) - pixels)
    return pixels


def _light(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    field = np.tanh(_field(camera, camera.integers(3, 12)) * camera.uniform(0.5, 4))
    return np.asarray(pixels * np.exp(field * camera.uniform(0.3, 1.1))[..., None])


def _colour(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    grey = (pixels @ _LUMA)[..., None]
    mixed = grey + (pixels - grey) @ camera.normal(0, 1.2, (3, 3)) * camera.integers(2)
    return np.asarray(mixed * np.exp(camera.normal(0, 0.35, 3) * camera.integers(2)))


def _tone(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    steps = camera.dirichlet(np.full(camera.integers(2, 9), camera.uniform(0.2, 2)))
    black, white = camera.uniform((-60, 130), (110, 330))
    curve = black + (white - black) * np.append(0, steps.cumsum())
    return np.asarray(np.interp(pixels, np.linspace(0, 255, len(curve)), curve))


def _blur(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    kind = int(camera.choice([Image.Resampling.NEAREST, Image.Resampling.BICUBIC], p=[0.3, 0.7]))
    size = (SIDE / camera.uniform(1.5, 7) / np.exp(camera.normal(0, 0.35, 2))).astype(int)
    return np.asarray(_image(pixels).resize(size.tolist()).resize((SIDE, SIDE), kind), np.float32)


def _ghosts(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    """Several exposures, between which the camera slid, turned or came closer."""
    slide, twist = (complex(*camera.normal(0, spread, 2)) for spread in (0.04, 0.13))
    slide, twist = ((slide, 0), (0, twist), (0, twist.real), (slide, twist))[camera.integers(4)]
    place = _PLANE - complex(*camera.normal(0, 0.08, 2))
    steps = np.linspace(-1, 1, camera.integers(2, 6))
    return np.asarray(
        np.mean([_warped(pixels, _PLANE + step * (slide + twist * place)) for step in steps], 0)
    )


def _ink(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    """Dark or light parts that bleed into their surroundings."""
    pick, reach = (np.minimum, np.maximum)[camera.integers(2)], camera.integers((1, 0), (5, 4))
    for axis, steps in enumerate(camera.permutation(reach)):
        pixels = pick.reduce([np.roll(pixels, step, axis) for step in range(-steps, steps + 1)])
    return pixels


def _relief(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    """Echoes and ringing, as from a long cable or a harsh filter."""
    shifts = camera.integers(-4, 5, (camera.integers(1, 4), 2))
    echoes = (camera.normal(0, 1) * (pixels - np.roll(pixels, by, (0, 1))) for by in shifts)
    return np.asarray(pixels + sum(echoes))


def _smoothing(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    """Noise reduction, which keeps edges and flattens skin."""
    detail = pixels - _blurred(pixels, camera.uniform(2, 6))
    return np.asarray(pixels - detail * np.exp(-((detail / camera.uniform(10, 45)) ** 2)))


def _edges(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    coarse = _blurred(pixels, camera.uniform(1, 9))
    flattened = coarse + camera.random() * (camera.uniform(120, 255) - coarse)
    return np.asarray(flattened + (pixels - coarse) * camera.uniform(1.5, 7))


def _pattern(pixels: Pixels, camera: Generator, shot: Generator) -> Pixels:
    """Lines, grids and blotches, as on a print, a screen or a dirty window."""
    for _ in range(camera.integers(1, 3)):
        turn = camera.choice([1, 1j, np.exp(1j * camera.uniform(0, np.pi))])
        wave = (_PLANE * turn).real * 2 ** camera.uniform(4, 8) + shot.normal() * camera.integers(2)
        lines = np.sin(wave + _field(camera, 12) * camera.choice([0, 1, 4]))
        field = lines if camera.random() < 0.65 else _field(camera, camera.integers(12, 120))
        opacity = (field > camera.uniform(0, 0.9))[..., None] * camera.uniform(0.1, 0.7)
        pixels = pixels + opacity * (camera.choice([20, 235]) + camera.normal(0, 30, 3) - pixels)
    return pixels


def _noise(pixels: Pixels, camera: Generator, shot: Generator) -> Pixels:
    cells, strength = round(SIDE / camera.uniform(1, 3)), camera.uniform(5, 30)
    grain = np.stack([_field(shot, cells) for _ in range(camera.choice([1, 3]))], axis=-1)
    return np.asarray(pixels * min(1, camera.uniform(0.3, 1.6)) + strength * grain)


def _jpeg(pixels: Pixels, camera: Generator, _: Generator) -> Pixels:
    file, side = io.BytesIO(), int(camera.integers(90, SIDE))
    _image(pixels).resize((side, side)).save(file, "JPEG", quality=int(camera.integers(4, 35)))
    return np.asarray(Image.open(file).resize((SIDE, SIDE)), np.float32)


# In the order in which light meets them. Those with many forms stand twice.
_FLAWS: tuple[Callable[[Pixels, Generator, Generator], Pixels], ...] = (
    *(_youth, _cover, _cover, _light, _slant, _lens, _ripple, _ripple, _ghosts, _ghosts),
    *(_blur, _smoothing, _ink, _relief, _edges, _colour, _tone, _tone),
    *(_pattern, _pattern, _noise, _jpeg),
)


def _warped(pixels: Pixels, source: NDArray[np.complex128]) -> Pixels:
    rows, columns = (source.imag * 125 + 132, source.real * 125 + 125)
    nearest = tuple(each.round().clip(0, SIDE - 1).astype(int) for each in (rows, columns))
    return np.asarray(pixels[nearest])


def _field(rng: Generator, cells: int | np.integer) -> Pixels:
    """Smooth noise with a deviation near 1."""
    coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def _blurred(pixels: Pixels, radius: float) -> Pixels:
    return np.asarray(_image(pixels).filter(ImageFilter.GaussianBlur(radius)), np.float32)


def _image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels.astype(np.uint8))
