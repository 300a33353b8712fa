"""Compose's services as plain processes, watched by a real Prometheus. No Docker engine is needed."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml

from reid_services.kafka.supervisor import STAGES
from tests.broker.conftest import bootstrap, broker, deployment  # noqa: F401
from tests.broker.deployment import REID
from tests.broker.tools import eventually, free_ports, or_skip, prometheus_programs

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy/prometheus"
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
ALERTS = yaml.safe_load((RULES / "alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]


@pytest.fixture(scope="module")
def programs():
    return or_skip(prometheus_programs)


def test_ports_are_on_loopback_nothing_has_a_password_and_mounted_files_exist():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        assert not any("PASSWORD" in name for name in service.get("environment", ()))
        sources = [volume.partition(":")[0] for volume in service.get("volumes", ())]
        assert all((ROOT / source).exists() for source in sources if source.startswith("."))


def test_each_alert_says_what_to_do_and_fires_when_it_should(programs):
    cases = (RULES / "alerts.test.yml").read_text()
    assert all(alert["annotations"]["action"] and f'"{alert["alert"]}",alertstate' in cases for alert in ALERTS)
    for arguments in (["check", "config", "prometheus.yml"], ["test", "rules", "alerts.test.yml"]):
        result = subprocess.run([programs / "promtool", *arguments], cwd=RULES, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


@contextlib.contextmanager
def running(*command, **options):
    process = subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_prometheus_finds_data_for_every_panel_and_alert(programs, deployment, tmp_path):  # noqa: F811
    def settings_of(service):
        settings = {name.removeprefix("REID_").lower(): each for name, each in SERVICES[service]["environment"].items()}
        here = {"bootstrap": deployment.settings.bootstrap, "console_host": "127.0.0.1", "console_port": 0}
        return settings | here | {"console_state": tmp_path / "console"}

    config = yaml.safe_load((RULES / "prometheus.yml").read_text())
    (job,) = config["scrape_configs"]
    names = job.pop("dns_sd_configs")[0]["names"]
    assert sorted(names) == sorted(STAGES)
    servers = [deployment.serve(*SERVICES[name]["command"][1:], **settings_of(name)) for name in names]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{server.port()}" for server in servers]}]
    (tmp_path / "prometheus.yml").write_text(
        yaml.safe_dump({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]})
    )
    address = f"127.0.0.1:{free_ports(1)[0]}"

    def values(query):
        with (
            contextlib.suppress(OSError),
            urlopen(f"http://{address}/api/v1/query?{urlencode({'query': query})}") as page,
        ):
            return [each["value"][1] for each in json.load(page)["data"]["result"] if each["value"][1] != "NaN"]
        return []

    # With `bool`, a comparison gives a value whichever way it turns out. Each side of an `or` must have its own.
    conditions = [re.sub(r" (>|<|==) ", r" \1 bool ", alert["expr"]).replace(" or vector(0)", "") for alert in ALERTS]
    queries = {side for condition in conditions for side in condition.split(" or ")}
    queries |= {target["expr"].replace("$__rate_interval", "1m") for panel in PANELS for target in panel["targets"]}

    # Debian's build would take the system's configuration and storage.
    own_files = f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"
    cameras = SERVICES["cameras"]
    environment = deployment.environment(**settings_of("cameras"))
    environment["PATH"] = f"{REID.parent}{os.pathsep}{environment['PATH']}"
    with (
        running(programs / "prometheus", f"--web.listen-address={address}", *own_files),
        running(*cameras["entrypoint"], *cameras["command"], env=environment),
    ):
        eventually(lambda: values("sum(reid_crops_total) > 0 and sum(rate(reid_links_total[1m])) > 0"), "links")
        with contextlib.suppress(TimeoutError):
            eventually(lambda: all(map(values, queries)), "every query", 60)
        assert [query for query in queries if not values(query)] == []
        assert all(server.ready() for server in servers)
