"""The part of a node's explanation that is about its manager and its cordon."""

from typing import Any

from inspector.analysis.managers.arrival_wording import joining_text
from inspector.analysis.managers.cordon_wording import cordon_text
from inspector.analysis.managers.cordons import Cordon
from inspector.analysis.managers.departure import Departure, Leaving
from inspector.analysis.managers.joining import Joining
from inspector.analysis.managers.karpenter import drift_of, expires_at
from inspector.analysis.managers.life import NodeLife
from inspector.analysis.managers.machines import ref_of
from inspector.analysis.managers.obstacle_wording import assumptions, departure_headline, obstacle_remedy, obstacle_text
from inspector.analysis.managers.obstacles import Obstacle
from inspector.analysis.wording import capitalized, pod_objects
from inspector.audit.explanation import Explanation
from inspector.model.event import Event
from inspector.model.meta import key_of
from inspector.model.units import rfc3339
from inspector.views.cells import Cell
from inspector.views.pages.life import full_life


def life_lines(explanation: Explanation) -> list[Cell]:
    return full_life(explanation.life, explanation.now)


def held_text(life: NodeLife) -> str:
    """A sentence for the summary of a node that has no fault, but that its manager may not remove."""
    return departure_headline(life.departure) if life.departure and life.departure.state is Leaving.HELD else ""


def life_record(life: NodeLife) -> dict[str, Any]:
    return {
        "joining": life.joining and _joining_record(life.joining),
        "cordon": life.cordon and _cordon_record(life.cordon),
        "removal": life.departure and _departure_record(life.departure),
        "managerEvents": [_event_record(each) for each in life.said],
    }


def _event_record(event: Event) -> dict[str, Any]:
    about = event.involved_object
    return {
        "object": f"{about.kind.lower()}/{key_of(about.namespace if about.kind == 'ConfigMap' else '', about.name)}",
        "reason": event.reason,
        "message": event.message,
        "lastSeen": rfc3339(event.last_seen),
    }


def _joining_record(joining: Joining) -> dict[str, Any]:
    return {
        "object": str(ref_of(joining.record)),
        "step": str(joining.step),
        "failed": joining.failed,
        "since": rfc3339(joining.since),
        "givenUpAt": rfc3339(joining.given_up_at),
        "message": joining_text(joining),
    }


def _cordon_record(cordon: Cordon) -> dict[str, Any]:
    return {
        "by": str(cordon.by),
        "user": cordon.journal and cordon.journal.user,
        "fieldManager": cordon.field_manager or None,
        "since": rfc3339(cordon.since),
        "work": str(cordon.work),
        "message": cordon_text(cordon),
    }


def _departure_record(departure: Departure) -> dict[str, Any]:
    management, claim, deletion = departure.management, departure.claim, departure.deletion
    return {
        "manager": str(management.manager),
        "pool": management.pool or None,
        "object": management.record and str(ref_of(management.record)),
        "state": str(departure.state),
        "message": departure_headline(departure),
        "blockers": [_obstacle_record(each) for each in departure.obstacles],
        "drifted": claim and drift_of(claim) is not None,
        "expiresAt": claim and rfc3339(expires_at(claim)),
        "deletionStep": deletion and str(deletion.step),
        "forcedAt": deletion and rfc3339(deletion.forced_at),
        "assumptions": assumptions(departure),
    }


def _obstacle_record(obstacle: Obstacle) -> dict[str, Any]:
    return {
        "kind": str(obstacle.kind),
        "object": str(obstacle.object),
        "pods": [str(each) for each in pod_objects(obstacle.pods)],
        "until": rfc3339(obstacle.until),
        "message": f"{capitalized(obstacle_text(obstacle))}.",
        "remedy": obstacle_remedy(obstacle) or None,
    }
