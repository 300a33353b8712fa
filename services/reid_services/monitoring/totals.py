"""Several processes' metrics as one."""

from collections.abc import Iterable

from prometheus_client import Metric


def add_up(families: Iterable[Metric]) -> list[Metric]:
    """A gauge is set by one stage, or has the stage as a label, so gauges add up too."""
    totals: dict[str, Metric] = {}
    for family in families:
        total = totals.setdefault(family.name, Metric(family.name, family.documentation, family.type))
        samples = {(sample.name, *sample.labels.items()): sample for sample in total.samples}
        for sample in family.samples:
            key = (sample.name, *sample.labels.items())
            samples[key] = sample._replace(value=sample.value + samples[key].value) if key in samples else sample
        total.samples = list(samples.values())
    return list(totals.values())
