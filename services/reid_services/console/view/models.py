"""Each model's figures, and the whole of the one in use."""

import sqlite3

from reid.model import Model
from reid.store import encode


def add(db: sqlite3.Connection, model: Model, at: float, expires: float) -> None:
    site, lens = model.site, model.lens
    errors = model.held_out or (None, None)
    db.execute(
        "INSERT OR IGNORE INTO view_models VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            site,
            model.version,
            lens.version,
            model.effective_at,
            *errors,
            model.taught_pairs,
            model.labelled_pairs,
            expires,
        ),
    )
    in_use = site, model.version, model.pinned, at, encode(model.travel)
    db.execute("INSERT OR REPLACE INTO view_in_use VALUES (?, ?, ?, ?, ?)", in_use)
    if not db.execute("SELECT 1 FROM view_lenses WHERE site = ? AND version = ?", (site, lens.version)).fetchone():
        db.execute(
            "INSERT OR REPLACE INTO view_lenses VALUES (?, ?, ?, ?)", (site, lens.version, model.space, encode(lens))
        )


def reset(db: sqlite3.Connection, site: str, at: float) -> None:
    """Unless a later model has overtaken the order."""
    if db.execute("DELETE FROM view_in_use WHERE site = ? AND taken <= ?", (site, at)).rowcount:
        for table in ("lenses", "models"):
            db.execute(f"DELETE FROM view_{table} WHERE site = ?", (site,))
