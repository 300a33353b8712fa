import socket
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from reid.errors import ReidError
from reid_services.monitoring import server
from reid_services.monitoring.metrics import Metrics
from reid_services.settings import ServiceSettings


def test_metrics_and_checks_are_served():
    port = server.serve_monitoring(ServiceSettings(metrics_port=0), Metrics().registry, list, lambda: ["restoring"])
    assert b"reid_detections_total 0.0" in urlopen(f"http://127.0.0.1:{port}/metrics").read()
    assert urlopen(f"http://127.0.0.1:{port}/healthz").status == 200
    with pytest.raises(HTTPError) as refusal:
        urlopen(f"http://127.0.0.1:{port}/readyz")
    assert (refusal.value.code, refusal.value.read()) == (503, b"restoring\n")


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = other.getsockname()[1]
        monkeypatch.setattr(server, "USUAL_PORT", taken)
        assert server.serve_monitoring(ServiceSettings(), Metrics().registry, list, list) != taken
        with pytest.raises(ReidError, match="set metrics_port"):
            server.serve_monitoring(ServiceSettings(metrics_port=taken), Metrics().registry, list, list)
