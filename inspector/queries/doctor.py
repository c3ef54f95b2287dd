"""Examines a connection: the server, who we are there, and what we may do."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from inspector.analysis.inventory.certificates import Bundle, cluster_authorities
from inspector.kube import discovery, reviews
from inspector.kube.connection import Connection
from inspector.kube.errors import ApiError
from inspector.kube.replies import decode_reply
from inspector.model.errors import ClusterError
from inspector.model.kinds import AUTHENTICATION, NODES
from inspector.queries.rights import RIGHTS, Verdict, check

_PARALLEL_REVIEWS = 6
_LATENCY_SAMPLES = 3


@dataclass
class Examination:
    """What was learned before `failure`, if there was one. None is unknown."""

    version: str | None = None
    identity: reviews.Identity | None = None
    latency: float | None = None  # seconds
    clock_offset: float | None = None
    authorities: dict[str, Bundle] | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    failure: ClusterError | None = None


def examine(connection: Connection, namespace: str | None) -> Examination:
    found = Examination()
    try:
        connection.authenticate()
        _time_the_server(connection, found)
        found.identity = reviews.who_am_i(connection)
        if found.identity is None:
            connection.get(NODES.path(), {"limit": 1})  # its refusal names the user, as in "system:anonymous"
        found.clock_offset = connection.clock_offset if connection.clock_known else None
        found.authorities = _authorities(connection)
        found.verdicts = _check_rights(connection, namespace or connection.target.namespace or "default")
    except ClusterError as error:
        found.failure = error
    return found


def _time_the_server(connection: Connection, found: Examination) -> None:
    try:
        found.version = discovery.server_version(connection)  # also pays for the handshake
    except ApiError as error:
        if error.status != 403:
            raise
        return
    samples = []
    for _ in range(_LATENCY_SAMPLES):
        start = time.monotonic()
        discovery.server_version(connection)
        samples.append(time.monotonic() - start)
    found.latency = sorted(samples)[len(samples) // 2]


def _authorities(connection: Connection) -> dict[str, Bundle] | None:
    assert AUTHENTICATION.only
    try:
        body = connection.get(AUTHENTICATION.path(name=AUTHENTICATION.only[1]))
    except ApiError:
        return None
    return cluster_authorities(decode_reply(body, AUTHENTICATION.struct))


def _check_rights(connection: Connection, namespace: str) -> list[Verdict]:
    # Not a `with` block: after Ctrl-C that would wait for requests which only closing the connection ends.
    pool = ThreadPoolExecutor(_PARALLEL_REVIEWS)
    try:
        verdicts = []
        for verdict in pool.map(lambda right: check(connection, right, namespace), RIGHTS):
            if verdict.allowed is None:
                reviews.who_am_i(connection)  # raises if the server has gone, which spares a timeout for every right
            verdicts.append(verdict)
        return verdicts
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
