"""Asks the server what a node's credential may read, and which of its kubelet's paths we may reach. Reads no Secret."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from inspector.analysis.inventory.access import KUBELET_PATHS, PROXY, REQUESTS, AccessTarget, Review
from inspector.background.threads import in_parallel
from inspector.kube.connection import Connection
from inspector.kube.errors import ApiError
from inspector.kube.replies import decode_reply
from inspector.kube.reviews import can_i, can_user
from inspector.model.errors import InputError
from inspector.model.kinds import NODES
from inspector.queries.session import Session
from inspector.reports.tables import Table
from inspector.views.pages.access_review import ReviewedAccess, kubelet_path_lines, kubelet_path_records, verdict

_AT_ONCE = 6
Question = Callable[[], bool | None]


def connection_for_review(session: Session) -> Connection:
    if session.connection is None:
        raise InputError("only a cluster can confirm access, not a file or the demo")
    return session.connection


def confirm_access(session: Session, table: Table, node: str) -> Table:
    """The access table of one node, with the server's own answer for each row."""
    review = review_access(connection_for_review(session), node, [row.target for row in table.rows])
    return replace(
        table,
        view=ReviewedAccess(review),
        notes=[*table.notes, verdict(review), *kubelet_path_lines(review)],
        more_fields={"kubeletPaths": kubelet_path_records(review)},
    )


def review_access(connection: Connection, node: str, targets: Collection[AccessTarget]) -> Review:
    """Ask the server about each target and about the kubelet's paths. Blocks."""
    subresources = sorted({PROXY, *(each.subresource for each in KUBELET_PATHS)})
    ours = _ask([partial(can_i, connection, "get", "", "nodes", each, name=node) for each in subresources])
    questions = [partial(_can_node, connection, node, target) for target in targets]
    # Who may not create reviews is refused once, and not for every object.
    answers = _ask(questions[:1])
    answers += [None] * len(questions[1:]) if answers == [None] else _ask(questions[1:])
    by_target, by_subresource = dict(zip(targets, answers, strict=True)), dict(zip(subresources, ours, strict=True))
    return Review(by_target, by_subresource, _kubelet_version(connection, node))


def _kubelet_version(connection: Connection, node: str) -> str:
    try:
        return decode_reply(connection.get(NODES.path(name=node)), NODES.struct).status.node_info.kubelet_version
    except ApiError:
        return ""


def _can_node(connection: Connection, node: str, target: AccessTarget) -> bool | None:
    user, groups = f"system:node:{node}", ("system:nodes", "system:authenticated")
    return can_user(connection, user, groups, *REQUESTS[target.kind], target.namespace, target.name)


def _ask(questions: Sequence[Question]) -> list[bool | None]:
    return in_parallel(lambda question: question(), questions, _AT_ONCE)
