"""The volumes in a drain's plan: which must move, which cannot, and which the drain will wait for."""

from inspector.actions import survey
from inspector.actions.draining import NodeDrain
from inspector.actions.job import Job
from inspector.actions.plan import Note
from inspector.analysis.pods.drain import DrainDecision
from inspector.analysis.volumes import relocation
from inspector.analysis.volumes.facts import volume_facts
from inspector.model import kinds
from inspector.model.errors import ClusterError
from inspector.model.node import Node
from inspector.store.store import Store


def volume_notes(job: Job, drain: NodeDrain, leaving: list[str], *, whole_node: bool) -> list[Note]:
    """Also fills in `drain.detaching`."""
    node, notes = drain.cordon.before, []
    pods = [each.pod for each in drain.fates]
    going = [each.pod for each in drain.fates if each.fate is not DrainDecision.SKIP]
    try:
        attachments = job.every(kinds.ATTACHMENTS)
    except ClusterError as error:
        attachments = []
        notes.append(Note(f"Attachments are judged by the nodes' status alone: {error}", "warning"))
    attached_pvs = (each.spec.source.persistent_volume_name for each in attachments if each.spec.node_name == node.name)
    try:
        store = survey.with_volumes(job, pods, attached_pvs)
    except ClusterError as error:
        return [Note(f"Which volumes must move is not known: {error}", "warning")]
    survey.fill(store, kinds.ATTACHMENTS, attachments)
    survey.fill(store, kinds.PODS, pods)
    if relocation.moves(store, going):
        try:
            survey.add_whole(job, store, (kinds.NODES, kinds.CSI_NODES, kinds.CSI_DRIVERS))
            stranded = relocation.homeless(store, relocation.moves(store, going), leaving).items()
            notes += [Note(f"No other node can take the volumes of {key}: {why}.", "danger") for key, why in stranded]
        except ClusterError as error:
            notes.append(Note(f"Whether other nodes can take the volumes is not known: {error}", "warning"))
    for move in relocation.moves(store, going):
        what = f"{move.name} ({move.backing.type})"
        how = "must be detached and move" if move.attaches else "must move, and needs no detach"
        if move.made_afresh:
            notes.append(Note(f"{what} is ephemeral: its data is deleted with the pod", "warning"))
        elif move.backing.type == "hostPath":
            notes.append(Note(f"{what} is a path on this node: its data does not move with the pod", "warning"))
        elif not move.inline_csi:
            notes.append(Note(f"{what} {how}"))
        if move.attaches:
            drain.detaching[move.name] = move.backing
    return list(dict.fromkeys(notes)) + (_left_behind(store, node, drain) if whole_node else [])


def _left_behind(store: Store, node: Node, drain: NodeDrain) -> list[Note]:
    """Those whose pods have gone already, as when a drain is run again."""
    survey.fill(store, kinds.NODES, [node])
    notes, awaited = [], {backing.volume for backing in drain.detaching.values()}
    for each in volume_facts(store, node.name).values():
        unwanted = each.present and each.needs_attach and each.desired is False
        if unwanted and each.backing is not None and each.backing.volume not in awaited:
            name = each.claim or each.pv or each.volume
            drain.detaching[name] = each.backing
            notes.append(Note(f"{name} ({each.backing.type}) is used by no pod there; the drain waits for its detach"))
    return notes
