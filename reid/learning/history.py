"""The models that a site can be taken back to."""

import numpy as np
from msgspec import structs

from reid.errors import UnusableError
from reid.model import Model
from reid.model.lens import CameraMeans, Lens
from reid.store import Store

KEPT_MODELS, KEPT_LENSES = 8, 16


class History:
    """The latest few models, and the first of each of the latest lenses. A lens is stored once."""

    def __init__(self, store: Store, name: str) -> None:
        self._firsts = store.table(f"{name}/lenses", Model)
        self._others = store.table(f"{name}/history", Model)

    def add(self, model: Model) -> None:
        first = model.version == model.lens.version
        table, kept = (self._firsts, KEPT_LENSES) if first else (self._others, KEPT_MODELS)
        table.put(_key(model.version), model if first else structs.replace(model, lens=_stub(model.lens)))
        for key in table.keys()[:-kept]:
            table.delete(key)

    def get(self, version: int) -> Model:
        model = self._firsts.get(_key(version)) or self._others.get(_key(version))
        if model and (first := self._firsts.get(_key(model.lens.version))):
            return structs.replace(model, lens=first.lens)
        kept = ", ".join(key.lstrip("0") for key in sorted(self._firsts.keys() + self._others.keys()))
        raise UnusableError("command", f"the site has no model {version}; it keeps {kept or 'none'}")

    def latest(self) -> Model | None:
        keys = self._firsts.keys() + self._others.keys()
        return self.get(int(max(keys))) if keys else None

    def clear(self) -> None:
        self._firsts.clear()
        self._others.clear()


def _stub(lens: Lens) -> Lens:
    return Lens(lens.version, CameraMeans(np.zeros(0), {}), {})


def _key(version: int) -> str:
    return f"{version:012}"
