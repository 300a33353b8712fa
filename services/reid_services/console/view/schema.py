"""The view's tables. Times are Unix seconds, and a row goes when the wall clock passes its `expires`."""

import sqlite3

from reid.errors import ReidError

FORMAT = 1
EXPIRING = {
    # Each sighting's latest link. `number` is the order of change; `start` and `stop` are by the site's clock.
    "sightings": """number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, site TEXT, camera TEXT, track TEXT,
        identity TEXT, start REAL, stop REAL, offset REAL, moved INTEGER, link BLOB""",
    # `root` is the embedder's name for the track, which holds several sightings if it changed hands.
    "crops": """number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, site TEXT, root TEXT, camera TEXT,
        time REAL, space TEXT, pictured INTEGER""",
    "erased": "site TEXT, id TEXT",
    "cameras": "site TEXT, camera TEXT, record BLOB",
    # `a` < `b`. Until both sides have been found they are null, and `sides` holds what the label said.
    "labels": """number INTEGER PRIMARY KEY, site TEXT, a TEXT, b TEXT, same INTEGER, time REAL, operator TEXT,
        origin TEXT, refusal TEXT, sides BLOB, awaited TEXT""",
    "refusals": "number INTEGER PRIMARY KEY, origin TEXT, reason TEXT, detail TEXT, taken REAL",
    "questions": "site TEXT, a TEXT, b TEXT, probability REAL, worth REAL, open INTEGER, answer INTEGER",
    "models": """site TEXT, version INTEGER, lens INTEGER, effective_at REAL, error REAL, error_before REAL,
        taught_pairs REAL, labelled_pairs INTEGER""",
}
LASTING = {
    "crop_data": "number INTEGER PRIMARY KEY, vector BLOB, jpeg BLOB",
    "in_use": "site TEXT PRIMARY KEY, version INTEGER, pinned INTEGER, taken REAL, travel BLOB",
    "lenses": "site TEXT PRIMARY KEY, version INTEGER, space TEXT, lens BLOB",
    "positions": "topic TEXT, partition INTEGER, offset INTEGER, PRIMARY KEY (topic, partition)",
}
STATEMENTS = (
    *(f"CREATE TABLE view_{name} ({columns}, expires REAL)" for name, columns in EXPIRING.items()),
    *(f"CREATE INDEX view_{name}_expiry ON view_{name} (expires)" for name in EXPIRING),
    *(f"CREATE TABLE view_{name} ({columns})" for name, columns in LASTING.items()),
    "CREATE INDEX view_sightings_by_change ON view_sightings (site)",
    "CREATE INDEX view_sightings_by_identity ON view_sightings (identity, start)",
    "CREATE INDEX view_sightings_by_time ON view_sightings (site, start, stop)",
    "CREATE INDEX view_sightings_by_camera ON view_sightings (site, camera, start, stop)",
    "CREATE INDEX view_sightings_by_track ON view_sightings (site, camera, track)",
    "CREATE INDEX view_sightings_moved ON view_sightings (site) WHERE moved",
    "CREATE INDEX view_crops_by_root ON view_crops (root)",
    "CREATE INDEX view_crops_by_time ON view_crops (site, time)",
    """CREATE TRIGGER view_crop_gone AFTER DELETE ON view_crops
        BEGIN DELETE FROM view_crop_data WHERE number = old.number; END""",
    "CREATE UNIQUE INDEX view_erased_by_id ON view_erased (id, site)",
    "CREATE UNIQUE INDEX view_cameras_by_name ON view_cameras (site, camera)",
    "CREATE INDEX view_labels_by_a ON view_labels (a, b)",
    "CREATE INDEX view_labels_by_b ON view_labels (b)",
    "CREATE INDEX view_labels_by_origin ON view_labels (origin)",
    "CREATE INDEX view_labels_waiting ON view_labels (awaited) WHERE awaited IS NOT NULL",
    "CREATE INDEX view_refusals_by_origin ON view_refusals (origin)",
    "CREATE UNIQUE INDEX view_questions_by_a ON view_questions (a, b)",
    "CREATE INDEX view_questions_by_b ON view_questions (b)",
    "CREATE INDEX view_questions_by_worth ON view_questions (site, open, worth)",
    "CREATE UNIQUE INDEX view_models_by_version ON view_models (site, version)",
    f"CREATE TABLE view_format AS SELECT {FORMAT} AS format",
)


def prepare(connection: sqlite3.Connection) -> None:
    """Make the tables if they are missing. A worker and a console may both be at it."""
    if not _exists(connection):
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for statement in () if _exists(connection) else STATEMENTS:
                connection.execute(statement)
    (found,) = connection.execute("SELECT format FROM view_format").fetchone()
    if found > FORMAT:
        raise ReidError(f"the console's view has format {found}, and this release reads up to {FORMAT}: upgrade")


def _exists(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_schema WHERE name = 'view_format'").fetchone() is not None
