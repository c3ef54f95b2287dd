"""The allow-list that every request passes. A GET can run a command in a container, so methods alone prove nothing."""

import re
from collections.abc import Mapping

from inspector.kube.errors import ReadOnlyError
from inspector.model.kinds import KINDS, OWN_GROUP, AnyKind

# No name is "." or "..", or holds "?", "/" or an escape other than a colon's, which some Events have.
# A colon in a node's name would choose another port.
_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._:-]|%3A)*"
_HOST = r"[a-z0-9][a-z0-9.-]*"
_VERSION = r"v\d+(?:(?:alpha|beta)\d+)?"
_POD = rf"/api/v1/namespaces/{_HOST}/pods/{_HOST}"
_SERVED = [kind for kind in KINDS if kind.group != OWN_GROUP]
# Of some resources, such as ConfigMaps, only single objects may be read. These are their lists' paths and selectors.
_NAMED_LISTS = {
    (kind.path(version), f"metadata.name={kind.only_name}")
    for kind in _SERVED
    if kind.only_name
    for version in kind.versions
}


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.ASCII)


def _objects(kind: AnyKind) -> str:
    if kind.only_name:
        return "|".join(re.escape(kind.path(version, name=kind.only_name)) for version in kind.versions)
    prefix = f"/apis/{re.escape(kind.group)}/{_VERSION}" if kind.group else "/api/v1"
    scope = f"(?:/namespaces/{_HOST})?" if kind.namespaced else ""
    return f"{prefix}{scope}/{kind.resource}(?:/{_NAME})?"


_READS = _any_of(
    "/version",
    "/api(?:/v1)?",
    rf"/apis(?:/{_HOST}(?:/{_VERSION})?)?",
    *{_objects(kind) for kind in _SERVED},
    f"{_POD}/log",
    f"/api/v1/nodes/{_HOST}/proxy/(?:healthz|configz|pods|stats/summary|logs/)",
)
_REVIEWS = _any_of(
    r"/apis/authorization\.k8s\.io/v1/(?:selfsubjectaccessreviews|selfsubjectrulesreviews|subjectaccessreviews)",
    rf"/apis/authentication\.k8s\.io/{_VERSION}/selfsubjectreviews",
)
_WRITES = {"PATCH": _any_of(f"/api/v1/nodes/{_HOST}"), "POST": _any_of(f"{_POD}/eviction")}


def check(method: str, path: str, query: Mapping[str, str], *, read_only: bool) -> None:
    """Raise ReadOnlyError unless the request is on the list."""
    if "dryRun" not in query and (_is_read(path, query) if method == "GET" else is_review(method, path)):
        return
    if method not in _WRITES or not _WRITES[method].fullmatch(path):
        raise ReadOnlyError(f"refused {method} {path!r}: it is not among the requests that this program may make")
    if read_only:
        raise ReadOnlyError(f"refused {method} {path}: read-only mode is on")


def is_review(method: str, path: str) -> bool:
    """Whether this is a POST that only asks a question, and stores nothing."""
    return method == "POST" and bool(_REVIEWS.fullmatch(path))


def _is_read(path: str, query: Mapping[str, str]) -> bool:
    return (path, query.get("fieldSelector")) in _NAMED_LISTS or bool(_READS.fullmatch(path))
