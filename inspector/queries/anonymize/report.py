"""An incident report with the names replaced."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from inspector.model.kinds import KINDS
from inspector.model.meta import LabelledMeta
from inspector.model.urls import public_url
from inspector.queries.anonymize.anonymizer import Anonymizer
from inspector.queries.session import Session
from inspector.reports.incident.record import IncidentReport, map_text


@dataclass(frozen=True)
class KnownNames:
    """The names that a report's sentences may hold, for telling them from ordinary words."""

    everywhere: set[str]  # of nodes, the context and the user
    others: set[str]
    server: str  # as the report shows it

    @classmethod
    def of(cls, session: Session) -> "KnownNames":
        """Call this on the store's thread."""
        store, origin = session.store, session.source.origin
        others: set[str] = set()
        for kind in KINDS:
            for each in store.all(kind).values():
                meta = each.metadata
                others.update((meta.name, meta.namespace), (owner.name for owner in meta.owner_references))
                others.update(meta.labels.values() if isinstance(meta, LabelledMeta) else ())
        for pod in store.pods.values():
            others.update(each.name for each in pod.spec.containers + pod.spec.init_containers)
        everywhere = {*store.node_names(), origin.user, origin.name if origin.noun == "cluster" else ""}
        return cls(everywhere, others, public_url(origin.server))


def anonymized_report(report: IncidentReport, known: KnownNames, anonymizer: Anonymizer) -> IncidentReport:
    anonymizer.note_names({*known.everywhere, *(moment.node for moment in report.moments), report.cluster}, always=True)
    anonymizer.note_names(known.others)
    servers = {known.server: anonymizer.server(known.server)} if known.server else {}

    def rewrite(sentence: Callable[[str], str]) -> IncidentReport:
        result = map_text(report, lambda text: servers.get(text) or sentence(text))
        return replace(result, anonymized=True)

    return anonymizer.texts(rewrite)
