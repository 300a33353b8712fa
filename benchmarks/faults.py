"""Seeded faults against `reid serve` on a real broker, under load: `python -m benchmarks.faults [COUNT] [SEED]`."""

import random
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle, islice

from tests.broker.faults import FAULTS, run_faults
from tests.broker.server import temporary_broker


def main(count: int = 54, seed: int = 1) -> None:
    faults = list(islice(cycle(("kill_stage", "kill_stage", "freeze_stage", *FAULTS)), count))
    random.Random(seed).shuffle(faults)
    logs, started = tempfile.mkdtemp(prefix="reid-faults-"), time.monotonic()
    print(f"the workers' logs are in {logs}")

    def report(fault: str) -> None:
        print(f"{time.monotonic() - started:6.0f} s  {fault}", flush=True)

    with temporary_broker() as broker:
        audit = run_faults(broker, logs, faults, seed, report=report)
    print(dict(Counter(faults)))
    for name, value in audit._asdict().items():
        print(f"{name:18}{round(value, 3) if isinstance(value, float) else value}")
    sys.exit(bool(audit.problems))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
