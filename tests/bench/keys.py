"""The time from a key, or from a change at the server, to the paint that shows it."""

import random
import time

from tests.bench import fleet, screen

ACTIONS = ("move", "tab", "sort", "filter")
ALL = "all"
PATIENCE = 30
EXTRA_GENERATION = 0xFFFFFF


def press(session, key, watched):
    """Milliseconds until `watched(lines)` has another value."""
    # At a random moment, so as not to fall in step with the app's own timer.
    session.rest(random.uniform(0.03, 0.13))
    before, sent = watched(session.lines), time.perf_counter()
    session.send(key)
    painted = session.until(lambda lines: watched(lines) not in (before, None), f"the key {key!r}", PATIENCE)
    return 1000 * (painted - sent)


def one_round(session):
    """Yields (action, milliseconds). Ends on the node table, unfiltered and in its first order."""
    session.send(screen.TOP)
    session.rest(0.2)
    for key in (screen.DOWN, screen.DOWN, screen.UP, screen.UP):
        yield "move", press(session, key, screen.cursor)
    for key in screen.NODE_TABS:
        yield "tab", press(session, key, screen.node_tab)
    for key in (screen.NEXT_TAB, screen.PREVIOUS_TAB):
        yield "tab", press(session, key, screen.heading)
    # Through every column and back: in an order by requests, the rows that are watched would move under churn.
    unsorted = screen.heading(session.lines)
    for _ in range(3 * len(unsorted)):
        yield "sort", press(session, screen.NEXT_SORT, screen.heading)
        if screen.heading(session.lines) == unsorted:
            break

    def matches(lines):
        return len(screen.rows(lines)) if len(screen.rows(lines)) in (1, 10) else None

    *ten_nodes, last = fleet.node_name(2)
    session.send(screen.FILTER)
    session.rest(0.2)
    session.send("".join(ten_nodes))
    session.until(lambda lines: matches(lines) == 10, "the filter", PATIENCE)
    for key in (last, screen.BACKSPACE) * 2:
        yield "filter", press(session, key, matches)
    session.send(screen.ESCAPE)
    session.until(lambda lines: len(screen.rows(lines)) > 10, "the filter to clear", PATIENCE)
    session.rest(0.2)


def change(session, cluster):
    """Yields the milliseconds until a visible node's row shows a new pod, and until it shows that it is gone."""
    name = next(iter(screen.rows(session.lines)))
    key, value = cluster.running_pod.copy(fleet.node_number(name), EXTRA_GENERATION)
    try:
        for stored, count in ((value, fleet.PODS + 1), (None, fleet.PODS)):
            session.rest(random.uniform(0.03, 0.13))
            sent = time.perf_counter()
            cluster.etcd.write([(key, stored)])

            def shown(lines, count=count):
                return screen.shows_pods(screen.rows(lines).get(name, ""), count)

            yield 1000 * (session.until(shown, f"{count} pods on {name}", PATIENCE) - sent)
    finally:
        cluster.etcd.write([(key, None)])
