"""The cluster, and what lies outside its API: the time, chance, and which machines and disks are broken."""

import random
import time
from functools import lru_cache

from inspector.model.kinds import EVENTS
from inspector.model.meta import KubeObject
from inspector.sources.base import RawObject
from inspector.sources.demo.cluster import DemoCluster
from inspector.store.store import Store

VERSION = "v1.34.3"
MINUTE, HOUR, DAY = 60, 3600, 86400
_SEED = 7
_KEPT_EVENTS = 400


class World:
    """The demo's objects and clock, which its controllers share."""

    def __init__(self, now: float) -> None:
        self.cluster = DemoCluster()
        self.scheduler_cache = Store()  # the cluster as of the scheduler's last turn
        self.now = now
        self.random = random.Random(_SEED)
        self.dead: dict[str, float] = {}  # node → its last heartbeat
        self.booting: dict[str, tuple[float, bool]] = {}  # node → when it is up again, and whether as a new one
        self.clock_offsets: dict[str, float] = {}  # by node
        self.attach_errors: dict[str, str] = {}  # by PV
        self.detach_errors: dict[str, str] = {}  # by node
        self.replicas: dict[str, int] = {}  # by app, where it was scaled
        self.revisions: dict[str, int] = {}  # by app, where it was updated
        self.undesired_since: dict[str, float] = {}  # by VolumeAttachment
        self._events: dict[tuple[str, str], str] = {}  # (UID, reason) → key, least recently seen first

    @property
    def stamp(self) -> str:
        return stamp(self.now)

    def hex(self, digits: int) -> str:
        return f"{self.random.getrandbits(4 * digits):0{digits}x}"

    def uid(self) -> str:
        digits = self.hex(30)
        return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-a{digits[15:18]}-{digits[18:]}"

    def meta(self, name: str, namespace: str = "", **more: object) -> RawObject:
        scope = {"namespace": namespace} if namespace else {}
        return {"name": name, **scope, "uid": self.uid(), "creationTimestamp": self.stamp, **more}

    def event(
        self, about: KubeObject, reason: str, message: str, component: str, *, warning: bool = False, every: int = 0
    ) -> None:
        """Record an Event. With `every`, it is of something that has been retried at that interval."""
        subject = (about.metadata.uid, reason)
        known = self.cluster.struct(EVENTS, self._events.get(subject, ""))
        if known is not None and known.first_seen and known.last_seen:
            if self.now - known.last_seen.timestamp() < every:
                return
            count = int(self.now - known.first_seen.timestamp()) // every + 1 if every else known.count + 1
            self.cluster.patch(EVENTS, known.key, {"count": count, "lastTimestamp": self.stamp, "message": message})
            self._events[subject] = self._events.pop(subject)
            return
        namespace = about.metadata.namespace
        involved = {"apiVersion": "v1", "kind": type(about).__name__, "name": about.name, "uid": about.metadata.uid}
        source = {"component": component} | ({"host": about.nodes()[0]} if component == "kubelet" else {})
        event = {
            "metadata": self.meta(f"{about.name}.{self.hex(16)}", namespace or "default"),
            "involvedObject": involved | ({"namespace": namespace} if namespace else {}),
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message,
            "count": 1,
            "firstTimestamp": self.stamp,
            "lastTimestamp": self.stamp,
            "source": source,
            "reportingComponent": component,
        }
        self._events[subject] = self.cluster.put(EVENTS, event)
        if len(self._events) > _KEPT_EVENTS:
            self.cluster.delete(EVENTS, self._events.pop(next(iter(self._events))))


@lru_cache(maxsize=64)
def stamp(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def micro_stamp(at: float) -> str:
    return f"{stamp(at)[:-1]}.{int(at % 1 * 1e6):06d}Z"


def owner(api_version: str, kind: str, name: str, uid: str) -> list[RawObject]:
    return [{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": True}]
