"""When long work may run again, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from inspector.background import time_share
from inspector.background.time_share import TimeShare, note_key


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(time_share, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(time_share, "_typing_until", 0.0)
    return clock


def after_a_run(clock, seconds):
    work = TimeShare(rest=10)
    assert work.is_due
    with work.running():
        clock.now += seconds
    return work


def test_work_rests_in_proportion_to_its_cost(clock):
    work = after_a_run(clock, 0.1)
    clock.now = 1.0
    assert not work.is_due
    clock.now = 1.2
    assert work.is_due


def test_long_work_waits_for_a_pause_in_the_typing_and_short_work_does_not(clock):
    long, short = after_a_run(clock, 0.1), after_a_run(clock, 0.001)
    clock.now = 2
    note_key()
    assert short.is_due and not long.is_due
    clock.now = 3.1
    assert long.is_due


def test_typing_without_a_pause_does_not_stop_it_for_ever(clock):
    work = after_a_run(clock, 0.1)
    clock.now = 10.2
    note_key()
    assert work.is_due
