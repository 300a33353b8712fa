"""Errors whose message is meant for the user."""


class ReidError(Exception):
    """Something that the user can mend. The message names the cause and the way forward."""


class UnusableError(ReidError):
    """One message cannot be used. It is rejected alone, and the stream goes on."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason  # One of a few fixed words, since it labels a metric.
