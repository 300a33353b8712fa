"""Vectors drawn from the Joint Bayesian model, whose covariances are known."""

import numpy as np


class Population:
    """People differ in half the directions; one person's vectors differ in all, and most in the other half."""

    def __init__(self, width=12, seed=0):
        self.random = np.random.default_rng(seed)
        turn = np.linalg.qr(self.random.standard_normal((width, width)))[0]
        telling = np.arange(width) < width / 2
        self._identity = np.where(telling, 1.5, 0.1)[:, None] * turn
        self._within = np.where(telling, 0.4, 1.5)[:, None] * turn
        self.identity, self.within = self._identity.T @ self._identity, self._within.T @ self._within
        self.mean = self.random.standard_normal(width)

    def draw(self, people, each=4):
        """Vectors and their people. `each` is a count, or one count for each person."""
        names = np.repeat(np.arange(people), each)
        identities = self.random.standard_normal((people, len(self.mean))) @ self._identity
        variations = self.random.standard_normal((len(names), len(self.mean))) @ self._within
        return self.mean + identities[names] + variations, names

    def pairs(self, count):
        """As many positive pairs as negative ones, and which are positive."""
        positive = self.draw(count, 2)[0].reshape(count, 2, -1)
        negative = self.draw(2 * count, 1)[0].reshape(count, 2, -1)
        return np.vstack([positive, negative]), np.repeat([True, False], count)


def rank1(distances):
    """The share of rows that are nearest to the column of the same number."""
    return np.mean(distances.argmin(axis=1) == np.arange(len(distances)))
