import numpy as np
import pytest

from reid.embedding.weights import find_weights
from reid.simulation.crops import varied_crops


@pytest.fixture(scope="session")
def weights():
    return find_weights(None)


@pytest.fixture(scope="session")
def crops():
    return np.stack(list(varied_crops(12, seed=7)))
