"""Core Events, which carry their times in an old and a new form."""

from inspector.model.meta import KubeObject, Model, ObjectReference, Time, WithMessage


class EventSource(Model, frozen=True):
    component: str = ""
    host: str = ""


class EventSeries(Model, frozen=True):
    count: int = 0
    last_observed_time: Time = None


class Event(KubeObject, WithMessage, frozen=True):
    involved_object: ObjectReference = ObjectReference()
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int = 0
    first_timestamp: Time = None
    last_timestamp: Time = None
    event_time: Time = None
    series: EventSeries | None = None
    source: EventSource = EventSource()
    reporting_component: str = ""
    reporting_instance: str = ""

    def nodes(self) -> tuple[str, ...]:
        """What an event says itself of its node, which still holds when the pod or the node is gone."""
        about = self.involved_object
        node = ""
        if about.kind == "Node":
            node = about.name
        elif about.kind == "Pod":
            node = self._node_of_pod()
        return (node,) if node else ()

    def _node_of_pod(self) -> str:
        if self.reason == "Scheduled" and self.message.startswith("Successfully assigned "):
            return self.message.rpartition(" ")[2]
        if self.reporting_component == "kubelet":
            return self.source.host or self.reporting_instance
        return self.source.host

    @property
    def first_seen(self) -> Time:
        return self.first_timestamp or self.event_time or self.metadata.creation_timestamp

    @property
    def last_seen(self) -> Time:
        return (self.series and self.series.last_observed_time) or self.last_timestamp or self.first_seen

    @property
    def occurrences(self) -> int:
        return (self.series.count if self.series else self.count) or 1
