"""What a camera and a detector make of a drawn pedestrian."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from reid.arrays import Floats, Picture
from reid.simulation.pedestrians import HEIGHT, WIDTH, Pedestrian, draw_pedestrian, random_colour, random_pedestrian

_BACKDROP_SIZE = 192
_SURFACES = {(130, 128, 125): 0.3, (185, 178, 165): 0.2, (60, 60, 62): 0.15, (75, 105, 60): 0.12, (140, 95, 75): 0.08}


@dataclass(frozen=True)
class Scene:
    """One camera's background, light and optics."""

    backdrop: Picture
    gain: Floats  # For red, green and blue.
    haze: float
    saturation: float
    blur: float
    noise: float


def random_scene(rng: Generator) -> Scene:
    size = _BACKDROP_SIZE
    backdrop = np.full((size, size, 3), random_colour(rng, _SURFACES), np.uint8)
    backdrop[: rng.integers(size // 2)] = random_colour(rng, _SURFACES)
    for _ in range(rng.integers(4, 24)):
        x, y, width, height = rng.integers((0, 0, 2, 2), (size, size * 3 // 5, 50, 50)).tolist()
        backdrop[y : y + height, x : x + width] = random_colour(rng, _SURFACES)
    for _ in range(rng.integers(12)):
        x0, y0, x1, y1, width = rng.integers(1, (size, size, size, size, 4)).tolist()
        cv2.line(backdrop, (x0, y0), (x1, y1), random_colour(rng, _SURFACES), width)
    grain = sum(_mottle(rng, cells, (size, size)) for cells in (6, 24, 96)) * rng.uniform(3, 12)
    return Scene(
        backdrop=np.clip(backdrop + np.asarray(grain)[..., None], 0, 255).astype(np.uint8),
        gain=rng.uniform(0.65, 1.15) * rng.uniform(0.88, 1.12, 3),
        haze=rng.uniform(0, 30),
        saturation=rng.uniform(0.6, 1.05),
        blur=rng.uniform(0.5, 1.2),
        noise=rng.uniform(1, 5),
    )


def photograph(
    rng: Generator, scene: Scene, person: Pedestrian | None, heading: float = 0, stride: float = 0
) -> Picture:
    """One HEIGHT × WIDTH crop in a loosely fitting box. With no person, it is a piece of background."""
    left, top = rng.integers((_BACKDROP_SIZE - WIDTH, _BACKDROP_SIZE - HEIGHT))
    canvas = scene.backdrop[top : top + HEIGHT, left : left + WIDTH].copy()
    if person:
        draw_pedestrian(canvas, person, heading, stride)

    zoom_x, zoom_y, lean, shift_x, shift_y = rng.normal((1.15, 1, 0, 0, 0), (0.09, 0.04, 0.025, 2.5, 2.5))
    turn = np.array([[zoom_x, lean], [0, zoom_y]])
    centre = np.array((WIDTH, HEIGHT)) / 2
    warp = np.column_stack([turn, centre - turn @ centre + (shift_x, shift_y)])
    framed = cv2.warpAffine(canvas, warp, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE).astype(np.float32)

    folds = 1 + 0.08 * _mottle(rng, 5, (WIDTH, HEIGHT)) + 0.05 * _mottle(rng, 20, (WIDTH, HEIGHT))
    shaded = cv2.multiply(framed, cv2.cvtColor(folds, cv2.COLOR_GRAY2RGB))
    colours = scene.gain[:, None] * (scene.saturation * np.eye(3) + (1 - scene.saturation) / 3) * rng.normal(1, 0.05)
    lit = cv2.transform(shaded, np.column_stack([colours, np.full(3, scene.haze)]))
    blurred = cv2.GaussianBlur(lit, (5, 5), scene.blur * rng.uniform(0.8, 1.4))
    noise = (rng.random((HEIGHT, WIDTH, 3 if scene.saturation else 1), np.float32) - 0.5) * (3.5 * scene.noise)
    return np.clip(blurred + noise, 0, 255).astype(np.uint8)


def varied_crops(count: int, seed: int = 0) -> Iterator[Picture]:
    """Crops of that many different people, in any pose, in a new scene every few crops."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        if index % 8 == 0:
            scene = random_scene(rng)
        heading, stride = rng.uniform(0, 2 * np.pi, 2)
        yield photograph(rng, scene, random_pedestrian(rng), heading, stride)


def _mottle(rng: Generator, cells: int, size: tuple[int, int]) -> Floats:
    """Smooth noise of about unit strength."""
    return np.asarray(cv2.resize(rng.standard_normal((cells, cells), np.float32), size), np.float32)
