"""Where the expansion of a claim stands."""

from dataclasses import dataclass
from enum import StrEnum

from inspector.model.meta import Condition
from inspector.model.quantity import amount
from inspector.model.storage import PersistentVolumeClaim
from inspector.model.units import epoch


class ExpansionStep(StrEnum):
    """Who has to act next."""

    REQUESTED = "requested"  # no resizer has taken it up
    CONTROLLER = "controller"
    NODE = "node"


@dataclass(frozen=True, slots=True)
class Expansion:
    """An expansion that has not finished. Sizes are in bytes."""

    step: ExpansionStep
    size: int | None
    wanted: int | None
    since: float | None
    error: str = ""
    infeasible: bool = False  # the driver has refused for good

    @property
    def failed(self) -> bool:
        return self.infeasible or bool(self.error)


def expansion_of(claim: PersistentVolumeClaim) -> Expansion | None:
    """The claim's unfinished expansion, if it has one."""
    has, asks = claim.status.capacity.get("storage"), claim.spec.resources.requests.get("storage")
    held = {each.type: each for each in claim.status.conditions if each.status == "True" and each.type != "Unused"}
    at_rest = has == asks and not held and not claim.status.allocated_resource_statuses
    if at_rest or claim.status.phase != "Bound":
        return None
    size, wanted = amount("storage", has), amount("storage", asks)
    status = claim.status.allocated_resource_statuses.get("storage", "")
    on_node = [held[name] for name in ("NodeResizeError", "FileSystemResizePending") if name in held]
    on_controller = [held[name] for name in ("ControllerResizeError", "Resizing") if name in held]
    if status.startswith("Node") or (on_node and not status):
        step, conditions = ExpansionStep.NODE, on_node
    elif status or on_controller:
        step, conditions = ExpansionStep.CONTROLLER, on_controller
    elif size is not None and wanted is not None and wanted > size:
        step, conditions = ExpansionStep.REQUESTED, []
    else:
        return None
    since = min(filter(None, (epoch(each.last_transition_time) for each in conditions)), default=None)
    # Through 1.30 the word was Failed.
    return Expansion(step, size, wanted, since, _error(conditions), status.endswith(("Infeasible", "Failed")))


def _error(conditions: list[Condition]) -> str:
    return next((each.message or each.type for each in conditions if each.type.endswith("Error")), "")
