import os

import pytest

# The tests run two at a time, and idle BLAS threads would spin on the other's core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process takes all that needs the broker, which is mostly waiting. Other tests stay with their file."""
    for item in items:
        needs_broker = {"broker", "bootstrap"} & set(item.fixturenames) or "browser" in item.path.parts
        item.add_marker(pytest.mark.xdist_group("broker" if needs_broker else item.path.stem))
