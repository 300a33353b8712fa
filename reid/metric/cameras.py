"""What cameras do to labelled vectors, and the two corrections for it that come before learning."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import splu

from reid.arrays import Floats
from reid.metric.estimator import as_floats, as_labels
from reid.metric.people import group_means, group_sums

# A camera's offset is halved when it rests on this many strangers.
_CAMERA_DOUBT = 10
# Identity variance over within-person variance, in the directions that matter. Anything from 1 up does as well.
_SIGNAL = 5


class CameraOffsets:
    """Removes each camera's offset from the site's mean, and leaves an unknown camera alone."""

    def fit(self, X: ArrayLike, cameras: ArrayLike, people: ArrayLike | None = None) -> Self:
        """It needs no `people`, but with them it tells what a camera does from who happened to pass it."""
        vectors = as_floats(X, 2)
        count, centred = len(vectors), vectors - vectors.mean(axis=0, dtype=np.float64)
        names, camera, seen = np.unique(as_labels(cameras, count), return_inverse=True, return_counts=True)
        labels = np.arange(count) if people is None else as_labels(people, count)
        _, person, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        # Generalised least squares, with each person's identity as a random effect.
        visits = coo_array((np.ones(count), (camera, person))).tocsr()
        explained = visits @ diags_array(_SIGNAL / (1 + _SIGNAL * sizes))
        normal = diags_array(seen + _CAMERA_DOUBT / (1 + _SIGNAL)) - explained @ visits.T
        sums = group_sums(centred, camera, len(names)) - explained @ group_sums(centred, person, len(sizes))
        self.offsets_ = dict(zip(names.tolist(), splu(normal.tocsc()).solve(sums).astype(vectors.dtype), strict=True))
        return self

    def transform(self, X: ArrayLike, cameras: ArrayLike) -> Floats:
        vectors = as_floats(X, 2).copy()
        for vector, camera in zip(vectors, as_labels(cameras, len(vectors)).tolist(), strict=True):
            vector -= self.offsets_.get(camera, 0)
        return vectors


def visits_of(people: ArrayLike, cameras: ArrayLike) -> np.ndarray:
    """A number for each person at each camera."""
    person = np.unique(people, return_inverse=True)[1]
    names, camera = np.unique(as_labels(cameras, len(person)), return_inverse=True)
    return np.asarray(person * len(names) + camera)


def stress_camera_changes(vectors: Floats, people: ArrayLike, cameras: ArrayLike) -> Floats:
    """Training vectors in which a person's change from camera to camera has up to twice its variance.

    One camera's crops of a person are near copies, which make the person look steadier than a match across cameras
    will find them. A person with one camera, or with one crop at each, stays as they are.
    """
    visits = visits_of(people, cameras)
    _, person, crops = np.unique(people, return_inverse=True, return_counts=True)
    stretch = np.sqrt(2 - np.bincount(person[np.unique(visits, return_index=True)[1]]) / crops)
    change = group_means(vectors, visits) - group_means(vectors, person)
    stressed: Floats = vectors + (stretch[person, None] - 1).astype(vectors.dtype) * change
    return stressed
