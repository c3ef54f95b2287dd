"""Threads give way to a key, but are never held for good."""

from inspector.background import keys_first
from inspector.background.keys_first import give_way, hold_threads, release_threads
from inspector.background.threads import spawn


def test_a_thread_waits_until_it_is_released(monkeypatch):
    monkeypatch.setattr(keys_first, "_LONGEST_WAIT_SECONDS", None)
    order = []
    hold_threads()
    thread = spawn("reader", lambda: (give_way(), order.append("reader")))
    order.append("key")
    release_threads()
    thread.join()
    assert order == ["key", "reader"]


def test_a_hold_that_is_never_released_ends_by_itself(monkeypatch):
    monkeypatch.setattr(keys_first, "_LONGEST_WAIT_SECONDS", 0)
    hold_threads()
    give_way()
    assert keys_first._free.is_set()
