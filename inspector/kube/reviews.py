"""Asks the server who we are and what is allowed. Reviews store nothing, so they work in read-only mode."""

from collections.abc import Sequence

import msgspec

from inspector.kube.connection import Connection
from inspector.kube.errors import ApiError
from inspector.kube.replies import decode_reply
from inspector.model.errors import ClusterError


class Identity(msgspec.Struct, frozen=True):
    """Who the server takes us for."""

    username: str = ""
    groups: tuple[str, ...] = ()


class _Status(msgspec.Struct, rename="camel"):
    user_info: Identity | None = None
    allowed: bool = False
    denied: bool = False
    evaluation_error: str = ""


class _Review(msgspec.Struct):
    status: _Status


def who_am_i(connection: Connection) -> Identity | None:
    """None if the server will not say. Raises if it cannot be reached or does not accept the credentials."""
    for version in ("v1", "v1beta1"):
        try:
            return _review(connection, f"authentication.k8s.io/{version}", "SelfSubjectReview", {}).user_info
        except ApiError as error:
            if error.status not in (403, 404):
                raise
    return None


def can_i(
    connection: Connection,
    verb: str,
    group: str,
    resource: str,
    subresource: str = "",
    namespace: str = "",
    name: str = "",
) -> bool | None:
    """None if the server could not tell. An empty namespace means all of them."""
    attributes = _attributes(verb, group, resource, subresource, namespace, name)
    return _decision(connection, "SelfSubjectAccessReview", {"resourceAttributes": attributes})


def can_user(
    connection: Connection,
    user: str,
    groups: Sequence[str],
    verb: str,
    group: str,
    resource: str,
    subresource: str = "",
    namespace: str = "",
    name: str = "",
) -> bool | None:
    """As `can_i`, for someone else. None also if we may not create SubjectAccessReviews."""
    attributes = _attributes(verb, group, resource, subresource, namespace, name)
    spec = {"user": user, "groups": list(groups), "resourceAttributes": attributes}
    return _decision(connection, "SubjectAccessReview", spec)


def _attributes(*values: str) -> dict[str, str]:
    return dict(zip(("verb", "group", "resource", "subresource", "namespace", "name"), values, strict=True))


def _decision(connection: Connection, kind: str, spec: object) -> bool | None:
    try:
        status = _review(connection, "authorization.k8s.io/v1", kind, {"spec": spec})
    except ClusterError:
        return None
    return None if status.evaluation_error and not (status.allowed or status.denied) else status.allowed


def _review(connection: Connection, api_version: str, kind: str, fields: dict[str, object]) -> _Status:
    body = {"apiVersion": api_version, "kind": kind, **fields}
    return decode_reply(connection.send("POST", f"/apis/{api_version}/{kind.lower()}s", body), _Review).status
