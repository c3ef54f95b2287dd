from concurrent.futures import ThreadPoolExecutor

from inspector.model.changes import Put
from inspector.model.kinds import PODS
from inspector.queries.inbox import Inbox


def test_a_burst_of_single_events_does_not_hold_the_reader_up():
    inbox = Inbox()
    assert all(inbox.put(Put(PODS, [None], at)) for at in range(5000))
    assert [inbox.take().at for _ in range(5000)] == list(range(5000))
    assert inbox.take() is None


def test_a_reader_waits_for_room_and_is_let_go_on_closing():
    inbox, big = Inbox(), [None] * 10_000
    inbox.put(Put(PODS, big, 1))
    with ThreadPoolExecutor() as threads:
        second = threads.submit(inbox.put, Put(PODS, big, 2))
        assert inbox.take().at == 1
        assert second.result()
        third = threads.submit(inbox.put, Put(PODS, big, 3))
        inbox.close()
        assert third.result() is False
    assert (inbox.take().at, inbox.take()) == (2, None)
