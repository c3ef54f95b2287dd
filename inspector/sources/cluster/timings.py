"""Every wait and limit of a cluster source, in seconds. Tests shorten them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timings:
    """The defaults are those that docs/faults.md gives."""

    # The server ends each watch after a time in this range, which proves that a quiet watch is alive. A watch that
    # says nothing for that long and the slack is dead.
    watch: tuple[int, int] = (18, 22)
    watch_slack: float = 10
    # A new watch may be refused in its first event, and starts with what was missed. After this long it is trusted.
    settle: float = 0.5
    # A watch is answered at once, or after at most 15 s in the server's queue. Any later, the socket is dead.
    watch_answer: float = 17
    # How long a kind may be between watches before it is called stale.
    handover: float = 2
    # Leases that are further behind than this are listed again, not caught up with.
    lease_backlog: float = 10
    # The longest silence in a list. Servers before 1.33 encode a whole list before they send any of it.
    list_silence: float = 50
    slow_answer: float = 10
    one_shot_silence: float = 20
    # Pods wait at most this long for the nodes, which are shown first.
    head_start: float = 1.5

    # A change or the end of a watch that arrives this late makes the kind behind.
    lag: float = 10
    # So does this long without any proof that the watch is current.
    unproved: float = 40
    # How often a consistent read gives the storage's revision, and how long that may take.
    checkpoint: float = 15
    storage_answer: float = 7
    # A consistent read that took this long may have waited in vain for the server's cache.
    cache_wait: float = 2.5

    backoff: float = 0.4
    backoff_limit: float = 30
    # Nodes look for a server that is gone more often, and wake the other kinds.
    scout_limit: float = 4
    # A watch that has lasted this long clears the backoff.
    steady: float = 15
    retry_after_limit: float = 300
    one_shot_patience: float = 12

    # A starting server refuses everyone until it has loaded its roles, so a refusal must last before data is dropped.
    refusal_grace: float = 5
    forbidden_recheck: float = 60
    not_served_recheck: float = 300
    unwatched_refresh: float = 60
    metrics_refresh: float = 15

    debounce: float = 0.15
    confirm_interval: float = 0.05
    confirm_list_interval: float = 5
    tick: float = 0.25
    # A tick that comes this late means that the machine or the process was suspended.
    suspension: float = 8
