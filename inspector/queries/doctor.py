"""Examines a connection: the server, who we are there, and what we may do."""

import time

from inspector.analysis.inventory.certificates import Bundle, cluster_authorities
from inspector.background.threads import in_parallel
from inspector.kube import discovery, reviews
from inspector.kube.connection import Connection
from inspector.kube.errors import ApiError
from inspector.kube.replies import decode_reply
from inspector.model.errors import ClusterError
from inspector.model.kinds import AUTHENTICATION, NODES
from inspector.model.rights import RIGHTS, Right, RightStatus
from inspector.reports.doctor import Examination
from inspector.sources.cluster.endpoint import fallback_namespaces

_PARALLEL_REVIEWS = 6
_LATENCY_SAMPLES = 3


def examine(connection: Connection, namespace: str | None) -> Examination:
    """Ask the server all that `doctor` tells. A failure ends the examination, and is part of the result."""
    found = Examination()
    try:
        connection.authenticate()
        _time_the_server(connection, found)
        found.identity = reviews.who_am_i(connection)
        if found.identity is None:
            connection.get(NODES.path(), {"limit": 1})  # its refusal names the user, as in "system:anonymous"
        found.clock_offset = connection.clock_offset if connection.clock_known else None
        found.authorities = _authorities(connection)
        found.rights = _check_rights(connection, namespace or connection.target.namespace or "default")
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
    try:
        body = connection.get(AUTHENTICATION.path(name=AUTHENTICATION.only_name))
    except ApiError:
        return None
    return cluster_authorities(decode_reply(body, AUTHENTICATION.struct))


def _check_rights(connection: Connection, namespace: str) -> list[RightStatus]:
    def ask(right: Right) -> RightStatus:
        status = _check(connection, right, namespace)
        if status.allowed is None:
            reviews.who_am_i(connection)  # raises if the server has gone, which spares a timeout for every right
        return status

    return in_parallel(ask, RIGHTS, _PARALLEL_REVIEWS)


def _check(connection: Connection, right: Right, namespace: str) -> RightStatus:
    """Ask the server about a right. `namespace` is where to look when the right is not held across the cluster."""
    resource, _, subresource = right.resource.partition("/")
    kind = right.kind

    def allowed_in(place: str) -> bool | None:
        return reviews.can_i(connection, right.verb, right.group, resource, subresource, place, right.name)

    allowed = allowed_in(kind.only_namespace if kind else "")
    if allowed is not False or kind is None:
        return RightStatus(right, allowed)
    return RightStatus(right, False, tuple(filter(allowed_in, fallback_namespaces(kind, namespace))))
