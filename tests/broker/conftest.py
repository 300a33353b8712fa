import atexit
import os
import tempfile
from functools import cache

import pytest

from tests.broker.deployment import Deployment
from tests.broker.server import Broker
from tests.broker.tools import or_skip


@cache
def _started(folder):
    """Once, however many folders of tests import the fixtures."""
    running = Broker(tempfile.mkdtemp(dir=folder), secure=True).start()
    atexit.register(running.kill)
    return running


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    return or_skip(lambda: _started(tmp_path_factory.getbasetemp()))


@pytest.fixture(scope="session")
def bootstrap(request):
    """TEST_BROKER names a broker that is running already, such as `python -m tests.broker.server`."""
    return os.environ.get("TEST_BROKER") or request.getfixturevalue("broker").bootstrap


@pytest.fixture
def deployment(bootstrap, tmp_path):
    with Deployment(bootstrap, tmp_path) as each:
        yield each
