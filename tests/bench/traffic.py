"""Steady changes, written to etcd, from where the real API server sends them to its watchers."""

import itertools
import threading
import time

TICK = 0.01  # The server drops watchers that a burst of events overruns.
MOST_PER_TICK = 10
LEASE_PERIOD = 10


class Traffic:
    """Calls `step(numbers)` in a thread, for `rate` nodes a second in turn. `rate` afterwards is what was reached."""

    def __init__(self, numbers, step, rate):
        self._numbers, self._step, self.rate = numbers, step, rate
        self._stopped, self._error = threading.Event(), None
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()
        if self._error:
            raise self._error

    def _run(self):
        started, done, due = time.monotonic(), 0, 0
        try:
            while not self._stopped.wait(0 if due == MOST_PER_TICK else TICK):
                due = min(int((time.monotonic() - started) * self.rate) - done, MOST_PER_TICK)
                if due:
                    self._step(list(itertools.islice(self._numbers, due)))
                    done += due
        except Exception as error:
            self._error = error
        self.rate = done / (time.monotonic() - started)


def heartbeats(cluster):
    return Traffic(cluster.lease_turns, cluster.renew_leases, cluster.size / LEASE_PERIOD)


CHANGES_PER_REPLACEMENT = 3


def pod_churn(cluster, changes_per_second):
    """Replaces one pod of each node in turn: the old one is deleted, a new one is added, and that one starts."""

    def replace(numbers):
        generations, pending, running = (
            cluster.generations,
            cluster.pending_pod.dated_now(),
            cluster.running_pod.dated_now(),
        )
        cluster.etcd.write((running.key_of(number, generations[number]), None) for number in numbers)
        for number in numbers:
            generations[number] += 1
        for template in (pending, running):
            cluster.etcd.write(template.copy(number, generations[number]) for number in numbers)

    return Traffic(itertools.cycle(range(cluster.size)), replace, changes_per_second / CHANGES_PER_REPLACEMENT)
