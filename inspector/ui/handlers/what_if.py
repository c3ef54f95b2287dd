"""Rehearsing the loss or the drain of the selected or marked nodes."""

from collections.abc import Sequence

from inspector.analysis.rehearsal.fates import Mode
from inspector.model.errors import InputError
from inspector.ui.app_context import AppContext
from inspector.ui.availability import nodes_of_selected_pools

_USAGE = "what-if takes lose, drain, or each with node, zone, pool or a label"


def what_if(app: AppContext, argument: str = "") -> None:
    """`argument` is lose, drain, or each with what to group by. Without one, the nodes are lost."""
    words = [word.removeprefix("--") for word in argument.split()]
    mode = Mode(words.pop(0)) if words[:1] in (["lose"], ["drain"]) else Mode.LOSE
    if words and (len(words) != 2 or words[0] != "each" or mode is Mode.DRAIN):
        raise InputError(_USAGE)
    nodes = [] if words else app.selected.nodes or nodes_of_selected_pools(app)
    if not words and not nodes:
        raise InputError("select or mark a node or a pool, or type :what-if each node")
    open_rehearsal(app, nodes, mode, words[1] if words else "")


def open_rehearsal(app: AppContext, nodes: Sequence[str], mode: Mode = Mode.LOSE, each: str = "") -> None:
    from inspector.ui.handlers.what_if_page import WhatIfPane

    pane = WhatIfPane(app, nodes, mode, each)
    app.open(pane)
    pane.start()


def arguments(_: AppContext) -> list[str]:
    return ["lose", "drain", "each node", "each zone", "each pool"]
