"""Where one node stands in its life: joining, cordoned, able to leave, or on its way out."""

from dataclasses import dataclass, field
from functools import partial

from inspector.analysis.managers.cordons import Cordon, cordon_of
from inspector.analysis.managers.deletion import Deletion, deletion_of
from inspector.analysis.managers.departure import Departure, departure_of
from inspector.analysis.managers.joining import Joining, initializing, joining_without_node
from inspector.analysis.managers.machines import records_without_node
from inspector.analysis.managers.ownership import management_of
from inspector.analysis.managers.statements import said_of_node, said_of_record
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.workloads.budgets import possible_budgets
from inspector.model.event import Event
from inspector.store.store import Store


@dataclass(frozen=True, slots=True)
class NodeLife:
    """Each part is None where it does not apply."""

    joining: Joining | None = None
    cordon: Cordon | None = None
    departure: Departure | None = None
    deletion: Deletion | None = None
    said: list[Event] = field(default_factory=list)  # by its manager, lately


def life_of(store: Store, name: str, now: float, *, try_places: bool) -> NodeLife:
    """Where a node, or a machine without one, stands. `try_places` also asks whether its pods fit on other nodes."""
    node = store.nodes.get(name)
    if node is None:
        record = next(iter(records_without_node(store, name)), None)
        deletion = deletion_of(store, None, record, partial(possible_budgets, store), now)
        return NodeLife(joining_without_node(store, name), deletion=deletion, said=said_of_record(store, record, now))
    management = management_of(store, node, now)
    if management is None:
        return NodeLife(cordon=cordon_of(store, node))
    departure = departure_of(store, node, now, Overlay(store) if try_places else None)
    joining = initializing(management.record)
    deletion, said = departure.deletion if departure else None, said_of_node(store, node, management, now)
    return NodeLife(joining, cordon_of(store, node), departure, deletion, said)
