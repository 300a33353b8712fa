"""Settings from a TOML file, REID_* variables and flags. Each overrides the one before."""

import difflib
import logging
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from reid.errors import ReidError
from reid.settings import CameraRules, Count, Seconds, Settings

log = logging.getLogger(__name__)

VARIABLE_PREFIX = "REID_"
CONFIG_VARIABLE = "REID_CONFIG"


class ServiceSettings(Settings, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The stages' settings, and those of what runs them."""

    bootstrap: str = "127.0.0.1:9092"
    prefix: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9._-]{1,200}\Z")] = "reid"
    detections_topic: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9._-]{1,249}\Z")] | None = None
    partitions: Count = 6  # Of detections: the most embedders that can share the cameras.
    site_partitions: Count = 4  # Of sightings: the most trainers and matchers that can share the sites.
    replication: Count | None = None  # By default, the broker's.
    session_timeout: Annotated[float, msgspec.Meta(ge=1, le=300)] = 10.0
    embedder_wait: Seconds = 600.0
    trainer_wait: Seconds = 60.0

    tls: bool = False  # Implied by any of the files.
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    sasl_username: str | None = None
    sasl_password: str | None = None
    sasl_password_file: Path | None = None

    mqtt_username: str | None = None
    mqtt_password: str | None = None
    frigate_username: str | None = None
    frigate_password: str | None = None
    frigate_ca: Path | None = None  # For Frigate's HTTPS and its MQTT broker's TLS, beside the system's authorities.

    console_host: str = "127.0.0.1"
    console_port: Annotated[int, msgspec.Meta(ge=0, le=65535)] | None = None
    console_url: Annotated[str, msgspec.Meta(pattern=r"\Ahttps?://[^/?#@\s]+/?\Z")] | None = None
    console_state: Path | None = None  # On Kafka.
    console_proxy: str | None = None  # This and the three lists of groups are separated by commas.
    console_name_header: str = "X-Forwarded-User"
    console_role_header: str = "X-Forwarded-Groups"
    console_viewers: str = "viewer"
    console_operators: str = "operator"
    console_admins: str = "admin"
    keep_audit: Seconds = 365 * 86400.0

    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[int, msgspec.Meta(ge=0, le=65535)] | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"


KEYS = ServiceSettings.__struct_fields__


def load_settings(config: Path | None = None, **flags: object) -> ServiceSettings:
    """Flags that are None were not given."""
    config = config or (Path(os.environ[CONFIG_VARIABLE]) if CONFIG_VARIABLE in os.environ else None)
    values = _from_file(config) if config else {}
    values |= _from_variables(os.environ)
    values |= {key: value for key, value in flags.items() if value is not None}
    try:
        return msgspec.convert(values, ServiceSettings, strict=False, dec_hook=_build)
    except msgspec.ValidationError as error:
        kind = get_type_hints(ServiceSettings).get(str(error).rpartition("$.")[2].rstrip("`"))
        choices = f"; give one of {', '.join(map(str, get_args(kind)))}" if get_origin(kind) is Literal else ""
        raise ReidError(f"bad setting: {str(error).replace('$.', '')}{choices}") from None


def _from_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise ReidError(f"cannot read the settings in {path} as UTF-8 TOML: {error}") from None
    _refuse_unknown(values, KEYS, path)
    if isinstance(cameras := values.get("cameras"), dict):
        for rules in cameras.values():
            if isinstance(rules, dict):
                _refuse_unknown(rules, CameraRules.__struct_fields__, path)
    return values


def _refuse_unknown(keys: Iterable[str], known: tuple[str, ...], path: Path) -> None:
    for key in keys:
        if key not in known:
            raise ReidError(f"unknown setting {key!r} in {path}; did you mean {_nearest(key, known)!r}?")


def _from_variables(environment: Mapping[str, str]) -> dict[str, str]:
    values = {}
    for name, value in environment.items():
        if name.startswith(VARIABLE_PREFIX) and name != CONFIG_VARIABLE and value:
            key = name.removeprefix(VARIABLE_PREFIX).lower()
            if key in KEYS:
                values[key] = value
            else:  # Kubernetes injects such names for every service, so this cannot be an error.
                log.warning(
                    "ignoring %s; the nearest setting is %s", name, VARIABLE_PREFIX + _nearest(key, KEYS).upper()
                )
    return values


def _nearest(key: str, known: tuple[str, ...]) -> str:
    return difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)[0]


def _build(kind: type, value: Any) -> object:
    if kind is not ZoneInfo:
        return Path(value).expanduser()
    try:
        return ZoneInfo(value)
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError(f"no time zone is called {value!r}; give a name such as Europe/Berlin") from None
