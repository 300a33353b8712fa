from hypothesis import given, settings
from hypothesis import strategies as st

from reid.store import Store

KEYS = st.text("ab é", max_size=3)
STEPS = st.lists(
    st.tuples(st.sampled_from(["put", "put", "delete", "clear", "flush", "reopen"]), KEYS, st.integers(0, 9))
)


@settings(derandomize=True, deadline=None)
@given(STEPS, KEYS)
def test_a_table_behaves_as_a_dict_and_its_changes_rebuild_it(steps, prefix):
    store, copy, plain = Store(), Store(), {}
    for action, key, value in steps:
        table = store.table("numbers", int)
        if action == "put":
            table.put(key, value)
            plain[key] = value
        elif action == "delete":
            table.delete(key)
            plain.pop(key, None)
        elif action == "clear":
            table.clear(key)
            plain = {other: each for other, each in plain.items() if not other.startswith(key)}
        else:
            copy.apply(store.flush())
            store = Store(store.connection) if action == "reopen" else store
        assert list(table.items(prefix)) == sorted(each for each in plain.items() if each[0].startswith(prefix))
    copy.apply(store.flush())
    assert dict(copy.table("numbers", int).items()) == plain


def test_rows_expire_from_their_first_write_or_their_last():
    now = 0
    store = Store(wall=lambda: now)
    tables = store.table("first", int, 10), store.table("last", int, 10, renew=True), store.table("never", int)
    for now in (0, 6):
        for table in tables:
            table.put("key", now)
        store.flush()
    now = 12
    assert [change.name for change in store.expire()] == ["first"]
    assert [table.get("key") for table in tables] == [None, 6, 6]
