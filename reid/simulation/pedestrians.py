"""Made-up people, and how to draw them."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from reid.arrays import Picture

HEIGHT, WIDTH = 128, 64
Colour = tuple[int, ...]

_BLACK, _GREY, _WHITE = (28, 28, 32), (125, 125, 128), (228, 228, 225)
_NAVY, _DENIM, _KHAKI = (35, 45, 80), (75, 100, 140), (175, 155, 120)
# The colours that most people wear, with their shares. The remainder is any colour at all.
_TOPS = {_BLACK: 0.18, _WHITE: 0.2, _GREY: 0.1, _NAVY: 0.06, _DENIM: 0.03}
_BOTTOMS = {_BLACK: 0.32, _DENIM: 0.2, _NAVY: 0.12, _GREY: 0.1, _KHAKI: 0.07, _WHITE: 0.05}
_EXTRAS = {_BLACK: 0.4, _WHITE: 0.15, _GREY: 0.1, (100, 65, 40): 0.1}
_HAIR = {(22, 20, 20): 0.5, (75, 50, 32): 0.25, (190, 160, 100): 0.1, (170, 170, 170): 0.08}


@dataclass(frozen=True)
class Pedestrian:
    """What stays the same about a person from camera to camera."""

    skin: Colour
    hair: Colour
    hair_length: float
    half_width: float
    front: Picture  # The cloth of the top, as large as a crop.
    back: Picture
    hem: float
    sleeve_length: float  # As a share of the arm.
    bottom: Colour
    bottom_length: float  # As a share of the leg.
    skirt: bool
    shoes: Colour
    backpack: Colour | None
    handbag: Colour | None


def random_colour(rng: Generator, usual: dict[tuple[int, int, int], float] | None = None) -> Colour:
    """One of the usual colours, slightly off, or else any colour."""
    draw = rng.random()
    for colour, share in (usual or {}).items():
        if (draw := draw - share) < 0:
            return _rounded(np.array(colour) + rng.normal(0, 9) + rng.normal(0, 4, 3))
    hsv = rng.integers((0, 50, 60), (180, 240, 250)).astype(np.uint8)
    return _rounded(cv2.cvtColor(hsv[None, None], cv2.COLOR_HSV2RGB)[0, 0])


def random_pedestrian(rng: Generator) -> Pedestrian:
    front, back = _random_top(rng)
    skirt = rng.random() < 0.17
    return Pedestrian(
        skin=_rounded(np.array((240, 200, 175)) - rng.beta(1, 2) * np.array((165, 150, 135))),
        hair=random_colour(rng, _HAIR),
        hair_length=rng.uniform(4, 20) if skirt or rng.random() < 0.3 else 0,
        half_width=rng.uniform(10, 16),
        front=front,
        back=back,
        hem=rng.uniform(60, 70) if rng.random() < 0.85 else rng.uniform(70, 88),
        sleeve_length=float(rng.choice((0.1, 0.35, 0.45, 0.9, 0.9))),
        bottom=random_colour(rng, _BOTTOMS),
        bottom_length=rng.uniform(0.25, 0.7) if skirt or rng.random() < 0.3 else 1,
        skirt=skirt,
        shoes=random_colour(rng, _EXTRAS),
        backpack=random_colour(rng, _EXTRAS) if rng.random() < 0.28 else None,
        handbag=random_colour(rng, _EXTRAS) if rng.random() < 0.25 else None,
    )


def draw_pedestrian(canvas: Picture, person: Pedestrian, heading: float, stride: float) -> None:
    """Draw onto a HEIGHT × WIDTH canvas. Both angles are in radians; a heading of 0 faces the camera."""
    facing, side = np.cos(heading), np.sin(heading)
    middle, half = WIDTH / 2, person.half_width * (1 - 0.3 * abs(side))
    swing = np.sin(stride) * (2 + 11 * abs(side))

    for sign in (-1, 1):
        hip = np.array((middle + sign * half * 0.45 * abs(facing), 66))
        foot = np.array((hip[0] + sign * swing, 119 + sign * 2.5 * np.sin(stride) * facing))
        _stroke(canvas, hip, foot, person.skin, half * 0.5)
        if not person.skirt:
            shaded = _rounded(np.array(person.bottom) * (1 + 0.08 * sign))
            _stroke(canvas, hip, hip + (foot - hip) * person.bottom_length * 0.94, shaded, person.half_width * 0.8)
        _stroke(canvas, foot + np.array((0, 2)), foot + np.array((5 * side, 3)), person.shoes, 6)
    if person.skirt:
        _trapezium(canvas, 60, half * 0.9, 66 + 53 * person.bottom_length, half * 1.35, person.bottom)

    if person.backpack and facing > -0.3:
        _stroke(canvas, (middle - side * (half + 3), 35), (middle - side * (half + 3), 52), person.backpack, 15)
    cloth = person.front if facing > -0.3 else person.back
    torso = np.zeros((HEIGHT, WIDTH), np.uint8)
    _trapezium(torso, 23, half, person.hem, half * 0.92, (1,))
    cv2.copyTo(np.roll(cloth, round(side * 8), axis=1), torso, canvas)

    sleeve = _rounded(cloth[30, 4] * 0.88)
    for sign in (-1, 1):
        shoulder = np.array((middle + sign * half * facing, 27))
        hand = np.array((shoulder[0] + sign * (3 * facing - 0.8 * swing), 68))
        if sign * side < 0.7:  # From the side, the far arm is behind the body.
            _stroke(canvas, shoulder, hand, person.skin, 4)
            _stroke(canvas, shoulder, shoulder + (hand - shoulder) * person.sleeve_length, sleeve, 7)
            if person.handbag and sign > 0:
                _stroke(canvas, hand, hand + np.array((0, 9)), person.handbag, 13)
        if person.backpack and facing > 0.3:
            strap = middle + sign * half * 0.6
            _stroke(canvas, (strap, 24), (strap + sign * 2, 46), person.backpack, 2)

    nape = middle - 3 * side
    _stroke(canvas, (middle, 16), (middle, 23), person.skin, 5)
    if person.hair_length:
        _stroke(canvas, (nape, 12), (nape, 12 + person.hair_length * (1 if facing < 0.5 else 0.4)), person.hair, 14)
    _stroke(canvas, (middle, 9), (middle, 12), person.hair, 14)
    if facing > -0.3:
        _stroke(canvas, (middle + 4 * side, 12), (middle + 3 * side, 16), person.skin, 8 + 2 * facing)
    elif person.backpack:
        _stroke(canvas, (middle - side * half, 38), (middle - side * half, 52), person.backpack, half * 1.6)


def _random_top(rng: Generator) -> tuple[Picture, Picture]:
    """The cloth of a top, from the front and from the back: plain, striped, checked, printed or in two colours."""
    back = np.full((HEIGHT, WIDTH, 3), random_colour(rng, _TOPS), np.uint8)
    second, period = random_colour(rng, _TOPS), rng.integers(4, 13)
    pattern = rng.choice(("plain", "hoops", "stripes", "checks", "print", "yoke"), p=(0.6, 0.11, 0.04, 0.1, 0.07, 0.08))
    if pattern in ("hoops", "checks"):
        back[np.arange(HEIGHT) % period < period / 2.5] = second
    if pattern in ("stripes", "checks"):
        back[:, np.arange(WIDTH) % period < period / 2.5] = second
    if pattern == "print":
        back[np.kron(rng.random((HEIGHT // 4, WIDTH // 4)) < 0.3, np.ones((4, 4), bool))] = second
    if pattern == "yoke":
        back[: rng.integers(32, 50)] = second

    front, reach = back.copy(), rng.integers(3, 8)
    centre = slice(WIDTH // 2 - reach, WIDTH // 2 + reach)
    if rng.random() < 0.2:  # An open jacket.
        front[:, centre] = random_colour(rng, _TOPS)
    elif rng.random() < 0.35:  # A logo.
        front[33 : rng.integers(37, 53), centre] = random_colour(rng, _TOPS)
    return front, back


def _rounded(colour: np.ndarray) -> Colour:
    return tuple(min(255, max(0, int(value))) for value in colour.tolist())


def _stroke(
    canvas: Picture,
    start: np.ndarray | tuple[float, float],
    end: np.ndarray | tuple[float, float],
    colour: Colour,
    width: float,
) -> None:
    cv2.line(canvas, (int(start[0]), int(start[1])), (int(end[0]), int(end[1])), colour, int(width))


def _trapezium(canvas: Picture, top: float, top_half: float, bottom: float, bottom_half: float, colour: Colour) -> None:
    corners = np.array([(-top_half, top), (top_half, top), (bottom_half, bottom), (-bottom_half, bottom)])
    cv2.fillConvexPoly(canvas, (corners + np.array((WIDTH / 2, 0))).astype(np.int32), colour)
