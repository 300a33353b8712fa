"""The driver that runs every stage in one process, with its state in SQLite."""
