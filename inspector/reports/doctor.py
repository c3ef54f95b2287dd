"""What `doctor` prints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from inspector.analysis.inventory.certificates import Bundle
from inspector.kube.connection import Connection
from inspector.kube.credentials import method
from inspector.kube.reviews import Identity
from inspector.model.errors import ClusterError
from inspector.model.rights import RightStatus
from inspector.model.text import visible
from inspector.model.units import counted, duration, rfc3339

_HEADINGS = {
    "core": "Missing for the main views (assets/rbac/viewer.yaml grants these)",
    "view": "Missing for other views (assets/rbac/viewer.yaml grants these)",
    "extra": "Missing, optional",
    "act": "Missing for actions",
}


@dataclass
class Examination:
    """What `doctor` learnt of a connection, up to the failure if there was one. None is unknown."""

    version: str | None = None
    identity: Identity | None = None
    latency: float | None = None  # seconds
    clock_offset: float | None = None
    authorities: dict[str, Bundle] | None = None
    rights: list[RightStatus] = field(default_factory=list)
    failure: ClusterError | None = None


def settings_text(connection: Connection, read_only: str) -> str:
    """The lines that are known before the server is asked."""
    target = connection.target
    unverified = " (its certificate is not checked)" if target.cluster_entry.insecure_skip_tls_verify else ""
    return _labelled(
        ("Context", target.context or "none"),
        ("Server", target.server + unverified + (f" through {connection.proxy}" if connection.proxy else "")),
        ("Credentials", method(target.user_entry)),
        ("Read-only", f"yes: {read_only}" if read_only else "no"),
    )


def examination_text(found: Examination, now: float) -> str:
    """The lines that the server's answers give."""
    if found.failure:
        return _labelled(("Version", found.version)) if found.version else ""
    identity = found.identity
    return _labelled(
        ("Version", found.version or "?"),
        ("Identity", f"{identity.username} (groups: {', '.join(identity.groups) or 'none'})" if identity else "?"),
        ("Latency", "?" if found.latency is None else f"{found.latency * 1000:.1f} ms"),
        ("Clock", _clock(found.clock_offset)),
        *_authorities(found.authorities, now),
        ("Rights", _summary(found.rights)),
    ) + "".join(_missing(found.rights))


def as_record(connection: Connection, read_only: str, found: Examination) -> dict[str, object]:
    """The examination in JSON. These fields are public."""
    identity = found.identity
    authorities = [
        {"purpose": purpose, "subject": certificate.subject, "notAfter": rfc3339(certificate.not_after)}
        for purpose, bundle in (found.authorities or {}).items()
        for certificate in bundle.certificates
    ]
    rights = [
        {
            "verb": status.right.verb,
            "resource": status.right.resource_name,
            "allowed": status.allowed,
            "namespaces": status.namespaces,
            "cost": status.right.cost,
        }
        for status in found.rights
    ]
    return {
        "context": connection.target.context or None,
        "server": connection.target.server,
        "readOnly": bool(read_only),
        "readOnlyReason": read_only or None,
        "version": found.version,
        "identity": identity and {"username": identity.username, "groups": identity.groups},
        "latencyMillis": found.latency and round(found.latency * 1000, 1),
        "clockOffsetSeconds": found.clock_offset and round(found.clock_offset, 1),
        "authorities": None if found.authorities is None else authorities,
        "rights": rights or None,
        "error": found.failure and str(found.failure),
    }


def _labelled(*lines: tuple[str, str]) -> str:
    return "".join(f"{label:<19}{visible(text)}\n" for label, text in lines)


def _clock(offset: float | None) -> str:
    if offset is None:
        return "?"
    if abs(offset) < 1:
        return "within a second of the server's"
    return (
        f"{duration(round(abs(offset)))} {'behind' if offset > 0 else 'ahead of'} the server's; ages use the server's"
    )


def _authorities(authorities: dict[str, Bundle] | None, now: float) -> Iterator[tuple[str, str]]:
    if not authorities:
        yield "CAs", "?" if authorities is None else "none published"
        return
    for purpose, bundle in authorities.items():
        label = f"{purpose.capitalize()} CA"
        for certificate in bundle.certificates:
            left = certificate.seconds_left(now)
            when = f"expires in {duration(left)}" if left > 0 else f"EXPIRED {duration(-left)} ago"
            yield label, f"{certificate.subject}, {when} ({certificate.not_after:%Y-%m-%d})"
        if bundle.unreadable:
            yield label, f"{counted(bundle.unreadable, 'entry', 'entries')} that cannot be read"


def _summary(statuses: Sequence[RightStatus]) -> str:
    answers = [status.allowed for status in statuses]
    if all(answers):
        return "all that the program can use"
    unknown = f"; the server would not say for {answers.count(None)}" if None in answers else ""
    return f"{answers.count(True)} of {len(answers)}{unknown}"


def _missing(statuses: Sequence[RightStatus]) -> Iterator[str]:
    for purpose, heading in _HEADINGS.items():
        denied = [status for status in statuses if status.allowed is False and status.right.purpose == purpose]
        rows = []
        for (resource, namespaces), group in groupby(denied, lambda one: (one.right.resource_name, one.namespaces)):
            rights = [status.right for status in group]
            # Without list, the other verbs add nothing to the cost.
            cost = "; ".join(right.cost for right in (rights[:1] if rights[0].verb == "list" else rights))
            if namespaces:
                cost = f"outside {', '.join(namespaces)}: {cost}"
            rows.append((f"{', '.join(right.verb for right in rights)} {resource}", cost))
        if rows:
            yield f"\n{heading}:\n"
            width = max(len(right) for right, _ in rows)
            yield from (f"  {right:<{width}}  {visible(cost)}\n" for right, cost in rows)
