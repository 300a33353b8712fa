import pytest

from tests.console.world import played_state, serve


@pytest.fixture
def state(tmp_path_factory):
    return played_state(tmp_path_factory)


@pytest.fixture
def served(state):
    with serve(state) as each:
        yield each


@pytest.fixture
def admin(served):
    return served.client("admin")
