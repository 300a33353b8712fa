"""Times as users write them, and as links give them back."""

from datetime import UTC, datetime, tzinfo

from reid.errors import UnusableError

# As seconds this is the year 5138, and as milliseconds 1973, so no real time is ambiguous.
MILLISECONDS_FROM = 1e11


def read_time(value: str | float, zone: tzinfo | None) -> float:
    """Unix seconds, to the millisecond, from RFC 3339 or from Unix seconds or milliseconds."""
    try:
        number = float(value)
    except OverflowError:
        seconds = float("inf")
    except ValueError:
        seconds = _read_date(str(value), zone)
    else:
        seconds = number / 1000 if number >= MILLISECONDS_FROM else number
    if not 0 <= seconds < MILLISECONDS_FROM:
        raise UnusableError("time", "the time is out of range: give RFC 3339, or Unix seconds or milliseconds")
    return round(seconds, 3)


def _read_date(text: str, zone: tzinfo | None) -> float:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise UnusableError("time", f"the time {text[:40]!r} is not RFC 3339, such as 2027-01-04T09:00:14Z") from None
    if moment.tzinfo is None:
        if zone is None:
            raise UnusableError("time", f"the time {text[:40]!r} has no offset, and no `timezone` is set")
        moment = moment.replace(tzinfo=zone)
    return moment.timestamp()


def write_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
