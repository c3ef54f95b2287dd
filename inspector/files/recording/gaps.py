"""Finds the stretches of a recording in which the recorder did not hear from the cluster.

A recorder notices a gap late, or only when it is over, as when its machine was asleep. Replay knows better.
"""

import msgspec

from inspector.files.format import KindRecord
from inspector.files.recording import format as lines
from inspector.model.coverage import State
from inspector.model.kinds import LEASES
from inspector.model.units import from_epoch

# Leases are renewed every 10 s, and each renewal is an entry. With none to renew, their watch still ends every 45 s.
_NOTABLE_SILENCE_SECONDS = 15.0
_GAP_AFTER_RENEWAL_SECONDS = 30.0
_GAP_SECONDS = 60.0
JUST_AFTER = 0.001
_NOTHING_RECORDED = "nothing was recorded at this time"


def stale_since(health: KindRecord, since: float) -> KindRecord:
    """A kind's coverage from the moment after which nothing was recorded."""
    return msgspec.structs.replace(health, coverage=State.STALE, reason=_NOTHING_RECORDED, since=from_epoch(since))


class GapFinder:
    """Takes the entries in order, and gives the health entries that the recorder could not write in time."""

    def __init__(self) -> None:
        self._health: dict[str, tuple[KindRecord, float]] = {}  # by resource, with the moment it was written
        self._added: dict[str, list[lines.HealthEntry]] = {}
        self._silences: list[float] = []  # when each began
        self._longest_quiet: float | None = None  # not known until the Leases' watch has shown a sign of life
        self._start: float | None = None
        self._last = 0.0

    def missing_entries(self) -> list[lines.HealthEntry]:
        return sorted((entry for entries in self._added.values() for entry in entries), key=lambda entry: entry.at)

    def take(self, entry: lines.Entry, moment: float) -> None:
        if self._start is not None and moment - self._last > _NOTABLE_SILENCE_SECONDS:
            self._silence(moment, resumed=not isinstance(entry, lines.EndEntry))
        self._last = moment
        if isinstance(entry, lines.StartEntry) and self._start is None:
            self._start = moment
        elif isinstance(entry, lines.PutEntry) and entry.resource == LEASES.name and not entry.listed:
            self._longest_quiet = _GAP_AFTER_RENEWAL_SECONDS if entry.objects else _GAP_SECONDS
        elif isinstance(entry, lines.HealthEntry):
            if entry.health.coverage is State.STALE:
                self._date_back(entry, moment)
            self._health[entry.resource] = (entry.health, moment)

    def _silence(self, until: float, *, resumed: bool) -> None:
        self._silences.append(self._last)
        if self._longest_quiet is None or until - self._last <= self._longest_quiet:
            return
        for resource, (health, _) in self._health.items():
            if health.as_coverage().live:
                self._add(resource, stale_since(health, self._last), self._last + JUST_AFTER)
                if resumed:
                    self._add(resource, health, until)

    def _date_back(self, entry: lines.HealthEntry, moment: float) -> None:
        """A kind was stale from its last sign of life, or from when everything fell silent, if that came later."""
        if self._start is None or entry.health.since is None or entry.resource not in self._health:
            return
        before, before_at = self._health[entry.resource]
        if not before.as_coverage().live:
            return
        since = max(entry.health.since.timestamp(), before_at, self._start)
        began = next((silence for silence in self._silences if silence >= since - JUST_AFTER), since) + JUST_AFTER
        if began < moment:
            self._added[entry.resource] = [each for each in self._added.get(entry.resource, []) if each.at < began]
            self._add(entry.resource, entry.health, began)

    def _add(self, resource: str, health: KindRecord, at: float) -> None:
        self._added.setdefault(resource, []).append(lines.HealthEntry(0, at, resource, health))
