"""Footage of coloured figures that walk across a grey frame. The benchmarks use this too."""

import base64

import cv2
import numpy as np

from reid.embedding.pictures import decode

WIDTH, HEIGHT = 320, 240
RED, BLUE = (220, 30, 30), (30, 30, 220)


def frame_with(*figures, size=(WIDTH, HEIGHT)):
    """BGR, from each figure's box and RGB colour."""
    frame = np.full((size[1], size[0], 3), 128, np.uint8)
    for (left, top, right, bottom), colour in figures:
        frame[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)] = colour[::-1]
    return frame


def shows(crop, colour):
    """Whether a message's crop is that colour all over, bar the edges that compression blurs."""
    picture = decode(base64.b64decode(crop)).astype(int)
    return np.abs(picture[2:-2, 2:-2] - colour).mean(axis=(0, 2)).max() < 20


def walk(track, colour, frames, left=20, top=40, step=12):
    """Rows of frame, track, box and colour."""
    lefts = ((left + step * place) % (WIDTH - 30) for place in range(len(frames)))
    return [(frame, track, (x, top, x + 30, top + 80), colour) for frame, x in zip(frames, lefts, strict=True)]


def record(path, rows, length=None, fps=10):
    """A video if the path has a suffix, else a folder; and the tracks beside it."""
    lines, figures = [], {}
    for frame, track, (left, top, right, bottom), colour in rows:
        lines.append(f"{frame},{track},{left},{top},{right - left},{bottom - top},0.9,-1,-1,-1\n")
        figures.setdefault(frame, []).append(((left, top, right, bottom), colour))
    path.with_suffix(".txt").write_text("".join(lines))
    frames = (frame_with(*figures.get(number, ())) for number in range(1, (length or max(figures)) + 1))
    if path.suffix:
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), fps, (WIDTH, HEIGHT))
        for frame in frames:
            writer.write(frame)
        writer.release()
    else:
        path.mkdir(parents=True)
        for number, frame in enumerate(frames):
            cv2.imwrite(str(path / f"frame{number}.jpg"), frame)
    return path
