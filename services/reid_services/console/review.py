"""Dealing questions out to operators, so that no two have the same one."""

import sqlite3
import time
from contextlib import suppress

from reid.times import read_time
from reid_services.console.desk import Desk, User
from reid_services.console.shapes import Question, Questions
from reid_services.console.sightings import MissingError, get_sighting

LEASE_S = 120.0
ANSWERED = ""  # Holds a pair until its label has come back from the stages.
ANSWER_S = 600.0
MOST_COUNTED = 10_000
CONSIDERED = 200


def deal(db: sqlite3.Connection, desk: Desk, user: User, site: str, count: int) -> Questions:
    """The pairs that the user holds already, and then the worthiest that are free."""
    now = time.time()
    with desk.open() as book:
        book.execute("DELETE FROM leases WHERE expires <= ?", (now,))
        query = "SELECT a, b FROM leases WHERE holder = ? AND site = ? ORDER BY rank"
        held = book.execute(query, (user.key, site)).fetchall()
        hand = {pair: question for pair in held if (question := _question(db, *pair))}
        passed = set(book.execute("SELECT a, b FROM leases UNION SELECT a, b FROM skips WHERE name = ?", (user.name,)))
        query = "SELECT a, b FROM view_questions WHERE site = ? AND open = 1 ORDER BY worth DESC LIMIT ?"
        free = [pair for pair in db.execute(query, (site, CONSIDERED + len(passed))) if pair not in passed]
        # Questions about one sighting come in bunches, and one answer often settles the rest. So those wait.
        in_play = {id for pair in passed for id in pair}
        for varied in (True, False):
            for pair in free:
                wanted = len(hand) < count and pair not in hand and (not varied or in_play.isdisjoint(pair))
                if wanted and (question := _question(db, *pair)):
                    hand[pair] = question
                    in_play.update(pair)
        dealt = list(hand)[:count]
        book.execute("DELETE FROM leases WHERE holder = ? AND site = ?", (user.key, site))
        rows = [(*pair, site, user.key, rank, now + LEASE_S) for rank, pair in enumerate(dealt)]
        book.executemany("INSERT INTO leases VALUES (?, ?, ?, ?, ?, ?)", rows)
    query = "SELECT count(*) FROM (SELECT 1 FROM view_questions WHERE site = ? AND open = 1 LIMIT ?)"
    return Questions(
        questions=[hand[pair] for pair in dealt], waiting=db.execute(query, (site, MOST_COUNTED)).fetchone()[0]
    )


def note_answer(desk: Desk, user: User, site: str, a: str, b: str, same: bool | None) -> None:
    """A withdrawn answer gives the pair back to the user, ahead of their others."""
    now = time.time()
    holder, life = (user.key, LEASE_S) if same is None else (ANSWERED, ANSWER_S)
    with desk.open() as book:
        row = *sorted((a, b)), site, holder, -now, now + life
        book.execute("INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?, ?, ?)", row)


def skip(desk: Desk, user: User, a: str, b: str, keep: float) -> None:
    """Somebody else may do better."""
    pair = sorted((a, b))
    with desk.open() as book:
        book.execute("DELETE FROM leases WHERE a = ? AND b = ? AND holder = ?", (*pair, user.key))
        book.execute("INSERT OR REPLACE INTO skips VALUES (?, ?, ?, ?)", (user.name, *pair, time.time() + keep))


def unskip(desk: Desk, user: User, site: str, a: str, b: str) -> None:
    """The pair comes back, unless somebody else has it by now."""
    pair, now = sorted((a, b)), time.time()
    with desk.open() as book:
        if book.execute("DELETE FROM skips WHERE name = ? AND a = ? AND b = ?", (user.name, *pair)).rowcount:
            row = *pair, site, user.key, -now, now + LEASE_S
            book.execute("INSERT OR IGNORE INTO leases VALUES (?, ?, ?, ?, ?, ?)", row)


def _question(db: sqlite3.Connection, one: str, other: str) -> Question | None:
    if row := db.execute("SELECT probability FROM view_questions WHERE a = ? AND b = ?", (one, other)).fetchone():
        with suppress(MissingError):
            a, b = sorted((get_sighting(db, id) for id in (one, other)), key=lambda sighting: sighting.start)
            if a.pictures and b.pictures:
                gap = read_time(b.start, None) - read_time(a.stop, None)
                return Question(a=a, b=b, probability=row[0], gap=round(gap, 3))
    return None
