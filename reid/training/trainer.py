"""One run of training: its steps, its schedule and its checkpoint."""

import copy
import math
import pickle
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from reid.embedding.devices import training_type
from reid.embedding.modules import frozen
from reid.embedding.source import TUNED_SIZE
from reid.embedding.tuned import Tuned
from reid.errors import ReidError
from reid.training.batches import CROPS, PEOPLE, Sampler, varied
from reid.training.examples import Examples
from reid.training.muon import Muon
from reid.training.objective import Objective

_MATRIX_RATE, _NORM_RATE, _CENTRE_RATE = 0.009, 1e-3, 3e-3
_WARM_UP, _COOL_DOWN = 0.04, 0.75  # Shares of the run.
# Small pictures cost half as much and teach nearly the same, so the run begins with them.
_SMALL_SIZE, _SMALL_UNTIL = (96, 48), 0.55
_MAX_EPOCHS, _MIN_STEPS = 100, 300
_FORMAT = 1


class Budget(NamedTuple):
    seconds: float = math.inf
    steps: int | None = None  # By default, a hundred passes over the crops.


class Trainer:
    def __init__(self, examples: Examples, weights: Path, device: torch.device) -> None:
        self.steps, self.seconds, self.progress = 0, 0.0, 0.0
        self._pictures, self._device, self._dtype = examples.pictures, device, training_type(device)
        names, self._people = np.unique(examples.people, return_inverse=True)
        self._names: list[str] = names.tolist()
        self._sampler = Sampler(self._people, examples.cameras)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.network, self._objective = Tuned(weights), Objective(len(names)).to(device)
        self.network.to(device=device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._early = frozen(copy.deepcopy(self.network.early.requires_grad_(False)))
        trained = [weight for weight in self.network.parameters() if weight.requires_grad]
        self._muon = Muon((weight for weight in trained if weight.ndim > 1), self._dtype)
        groups = ([weight for weight in trained if weight.ndim == 1], list(self._objective.parameters()))
        self._adam = torch.optim.AdamW([{"params": group} for group in groups], weight_decay=0.05, fused=True)

    def run(self, budget: Budget) -> Iterator[float]:
        """Trains until either budget is spent, earlier runs included. Gives each step's loss."""
        steps = budget.steps or max(_MIN_STEPS, _MAX_EPOCHS * len(self._people) // (PEOPLE * CROPS))
        clock = time.monotonic()
        while self.progress < 1:
            loss = self._step()
            before, clock = clock, time.monotonic()
            self.steps, self.seconds = self.steps + 1, self.seconds + clock - before
            self.progress = min(1, max(self.steps / steps, self.seconds / budget.seconds))
            yield loss

    def _step(self) -> float:
        rng = np.random.default_rng(self.steps)  # So that a resumed run draws what an unbroken one would.
        rows, size = self._sampler.draw(rng), _SMALL_SIZE if self.progress < _SMALL_UNTIL else TUNED_SIZE
        pictures = torch.from_numpy(np.stack([varied(self._pictures[row], size, rng) for row in rows]))
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            heads = self.network.heads(self._early(pictures.to(self._device)))
        loss = self._objective(heads, torch.from_numpy(self._people[rows]).to(self._device))
        if not math.isfinite(value := float(loss.detach())):
            raise ReidError(f"training diverged at step {self.steps}: the loss is {value}")
        loss.backward()
        pace = min(0.02 + self.progress / _WARM_UP, 1, (1 - self.progress) / _COOL_DOWN)
        for group, rate in zip(self._adam.param_groups, (_NORM_RATE, _CENTRE_RATE), strict=True):
            group["lr"] = pace * rate
        self._adam.step()
        self._muon.step(pace * _MATRIX_RATE)
        self.network.zero_grad()
        self._objective.zero_grad()
        return value

    def save(self, path: Path) -> None:
        saved = {"format": _FORMAT, "place": (self.steps, self.seconds, self.progress), "names": self._names}
        saved |= {"network": self.network.state_dict(), "centres": self._objective.state_dict()}
        saved |= {"adam": self._adam.state_dict(), "momenta": self._muon.momenta}
        torch.save(saved, draft := path.with_name(path.name + ".draft"))
        draft.replace(path)

    def restore(self, path: Path) -> None:
        """The people may have changed, as they do at a running site. Those who remain keep what was learned."""
        try:
            saved = torch.load(path, self._device, weights_only=True)
            if saved["format"] != _FORMAT:
                raise ValueError
            self.steps, self.seconds, self.progress = saved["place"]
            self.network.load_state_dict(saved["network"])
            self._muon.momenta = saved["momenta"]
            _, now, then = np.intersect1d(self._names, saved["names"], return_indices=True)
            for name, centres in self._objective.state_dict().items():
                centres[now] = saved["centres"][name][then]
            if saved["names"] == self._names:
                self._adam.load_state_dict(saved["adam"])
        except (pickle.UnpicklingError, RuntimeError, LookupError, ValueError, TypeError, EOFError):
            raise ReidError(f"{path} is not a checkpoint that this version can resume: delete it") from None
