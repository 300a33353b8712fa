from itertools import islice

import numpy as np
import pytest
import torch

from reid.embedding.weights import find_weights
from reid.errors import ReidError
from reid.simulation.crops import varied_crops
from reid.training.examples import Examples
from reid.training.muon import orthogonalised
from reid.training.trainer import Budget, Trainer

PICTURES = np.stack(list(varied_crops(3)))


def trainer(names="abc"):
    examples = Examples(PICTURES, np.array(list(names)), np.zeros(3), np.arange(3))
    return Trainer(examples, find_weights(None), torch.device("cpu"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Six steps, with a checkpoint after the fourth."""
    whole, checkpoint = trainer(), tmp_path_factory.mktemp("run") / "checkpoint"
    steps = whole.run(Budget(steps=6))
    losses = list(islice(steps, 4))
    whole.save(checkpoint)
    yield whole, losses + list(steps), checkpoint
    checkpoint.unlink()


def test_the_loss_falls_and_only_the_later_layers_change(run):
    whole, losses, _ = run
    assert len(losses) == 6
    assert losses[-1] < 0.7 * losses[0]
    start = trainer().network.state_dict()
    changed = {name for name, value in whole.network.state_dict().items() if not torch.equal(value, start[name])}
    assert changed == {name for name in start if not name.startswith("early.")}


def test_a_resumed_run_equals_an_unbroken_one(run):
    whole, losses, checkpoint = run
    (resumed := trainer()).restore(checkpoint)
    assert list(resumed.run(Budget(steps=6))) == pytest.approx(losses[4:], rel=1e-4)
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict(), atol=1e-4, rtol=1e-3)


def test_a_run_resumes_with_other_people_and_counts_the_time_already_spent(run):
    (resumed := trainer("bcd")).restore(run[2])
    assert len(list(resumed.run(Budget(seconds=resumed.seconds)))) == 1


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"PK\3\4")
    with pytest.raises(ReidError, match="delete it"):
        trainer().restore(tmp_path / "checkpoint")


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_orthogonalising_is_near_the_exact_polar_factor(shape):
    matrix = 1e-4 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(inner, inner.diag().diag(), atol=1e-4, rtol=0)
    assert 0.6 < inner.diag().min() <= inner.diag().max() < 1.3
    assert not orthogonalised(0 * matrix).any()
