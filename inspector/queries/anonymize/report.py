"""An incident report with the names replaced."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from inspector.model.kinds import KINDS
from inspector.model.meta import LabelledMeta
from inspector.queries.anonymize.anonymizer import Anonymizer
from inspector.queries.session import Session
from inspector.reports.incident.record import IncidentReport, map_text


@dataclass(frozen=True)
class KnownNames:
    """The names that a report's sentences may hold, for telling them from ordinary words."""

    everywhere: set[str]  # of nodes, the context and the user
    others: set[str]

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
        return cls({*store.node_names(), origin.user, origin.name if origin.noun == "cluster" else ""}, others)


def anonymized_report(report: IncidentReport, known: KnownNames, anonymizer: Anonymizer) -> IncidentReport:
    anonymizer.note_names({*known.everywhere, *(moment.node for moment in report.moments), report.cluster}, always=True)
    anonymizer.note_names(known.others)
    servers = {value: anonymizer.server(value) for label, value in report.facts if label == "Server"}

    def rewrite(sentence: Callable[[str], str]) -> IncidentReport:
        result = map_text(report, lambda text: servers.get(text) or sentence(text))
        return replace(result, anonymized=True)

    return anonymizer.texts(rewrite)
