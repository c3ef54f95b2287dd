"""Everything that the user can do. One entry here gives a key, a `:` command, a palette entry and a line of help."""

from collections.abc import Callable
from functools import partial

from inspector.ui.actions import handlers as actions
from inspector.ui.app_context import AppContext, Command
from inspector.ui.handlers import (
    access,
    contexts,
    copying,
    diffing,
    fit,
    fleet,
    general,
    lanes,
    navigation,
    replay,
    reporting,
    row_pages,
    saving,
    tables,
    what_if,
)
from inspector.ui.logs import handlers as logs
from inspector.ui.tabs import CLUSTER_VIEWS, NODE_TABS, tab_title


def _move(name: str, keys: str, help: str, run: Callable[[AppContext], None]) -> Command:
    return Command(name, keys, help, run, in_pages=True)


def _action(name: str, keys: str, help: str, run: Callable[[AppContext], None]) -> Command:
    return Command(name, keys, help, run, writes=True)


SECTIONS: dict[str, tuple[Command, ...]] = {
    "Inspect": (
        Command("explain", "x", "Explain what is wrong, and what is safe to do", row_pages.explain),
        Command("pressure", "M", "Show who fills the node, and who is evicted next", row_pages.pressure),
        Command("fit", "n", "Show which nodes can take the pod, or which pods do not fit on the node", fit.fit),
        Command(
            "what-if",
            "w",
            "Rehearse the loss or drain of the selected or marked nodes",
            what_if.what_if,
            takes="HOW",
            complete=what_if.arguments,
        ),
        Command("yaml", "y", "Show the object as YAML", row_pages.yaml),
        Command("info", "i", "Show the whole row, and a volume's usage and paths", row_pages.info),
        Command("logs", "l", "Show the logs of the pod, or of the node's pods", logs.logs),
        Command("node-log", "", "Show the node's own log", logs.node_log),
        Command("confirm", "a", "Ask the server what the node and you may access", access.confirm),
        Command("copy", "Y", "Copy a name, the row, YAML, a remedy's command or the page", copying.copy, in_pages=True),
        Command("find", "ctrl+f", "Find a pod, claim, volume handle or IP address", fleet.find, takes="TEXT"),
        Command("map", "m", "Show a map of all nodes", fleet.fleet_map),
        Command("lanes", "H", "Show each troubled node over time", lanes.lanes),
        Command(
            "group",
            "b",
            "Show totals by zone, or by any column or label",
            fleet.group,
            takes="BY",
            complete=tables.fields,
        ),
        Command(
            "compare",
            "=",
            "Compare with a marked node or a similar healthy one",
            fleet.compare,
            takes="NODE",
            complete=fleet.node_names,
        ),
    ),
    "Act": (
        _action("remedy", "f", "Preview the action that fits the finding", actions.remedy),
        _action("cordon", "c", "Cordon", actions.cordon),
        _action("uncordon", "u", "Uncordon", actions.uncordon),
        _action("drain", "D", "Drain", actions.drain),
        _action("roll", "R", "Roll: drain, maintain and return nodes in batches", actions.roll),
        _action("evict", "E", "Evict the pod", actions.evict),
        _action("label", "L", "Change labels", actions.label),
        _action("annotate", "A", "Change annotations", actions.annotate),
        _action("taint", "T", "Change taints", actions.taint),
        _action("fence", "F", "Fence a node that is powered off", actions.fence),
        _action("unfence", "", "Take a fenced node back", actions.unfence),
        _action("undo", "U", "Undo your last change", actions.undo),
        Command("journal", "J", "Show the journal of your changes", actions.journal),
    ),
    "Tables": (
        Command("filter", "/", "Filter the rows, or search the page", tables.filter_rows, in_pages=True),
        Command("faults", "ctrl+z", "Show only faults", tables.only_faults),
        Command(
            "sort",
            "s",
            "Sort by the next column, or by name",
            tables.sort,
            takes="COLUMN",
            complete=tables.fields,
        ),
        Command("sort-by", "o", "Ask for a column to sort by", tables.sort_by, takes="COLUMN", complete=tables.fields),
        Command("reverse", "S", "Reverse the sort", tables.reverse),
        Command("wide", "ctrl+w", "Show all columns", tables.wide),
        Command("mark", "space", "Mark or unmark the row", tables.mark),
        Command("mark-all", "ctrl+a", "Mark all rows shown, or clear the marks", tables.mark_all),
        Command(
            "column",
            "",
            "Add or remove a label column",
            tables.label_column,
            takes="LABEL",
            complete=tables.node_labels,
        ),
    ),
    "Evidence": (
        Command(
            "snapshot", "ctrl+s", "Save the cluster, or the marked nodes", saving.snapshot, takes="FILE", in_pages=True
        ),
        Command("report", "r", "Write an incident report, on all or the marked nodes", reporting.report, takes="FILE"),
        Command("diff", "", "Show what changed since a snapshot", diffing.diff, takes="FILE"),
        Command("pause", "p", "Recording: pause or play", replay.pause),
        Command("step", ".", "Recording: one change on", replay.step),
        Command("step-back", ",", "Recording: one change back", replay.step_back),
        Command("forward", ">", "Recording: jump forward", replay.forward),
        Command("rewind", "<", "Recording: jump back", replay.rewind),
        Command("seek", "", "Recording: go to a time", replay.seek, takes="TIME"),
    ),
    "App": (
        Command("help", "?", "List the keys", general.show_help, in_pages=True),
        Command("command", ":", "Type a command, or a view such as drivers", general.command_line, in_pages=True),
        Command("palette", "ctrl+p", "Search all commands", general.palette, in_pages=True),
        Command("data", "!", "Show how complete and current the data is", general.data, in_pages=True),
        Command("context", "", "Switch to another context", contexts.context, takes="NAME", complete=contexts.names),
        Command("theme", "", "Change the colours", general.theme, takes="NAME", in_pages=True, complete=general.themes),
        Command("cancel", "", "Stop a drain, a roll, a snapshot or a credential plugin", general.cancel, in_pages=True),
        Command("quit", "q", "Quit", general.leave, in_pages=True),
    ),
    "The whole cluster": (
        Command("views", "v", "Choose from all tables of the cluster", navigation.choose_view),
        *(
            Command(each.name, each.key, each.help, partial(navigation.show_view, name=each.name), takes="FILTER")
            for each in CLUSTER_VIEWS.values()
        ),
    ),
    "The selected node": tuple(
        _move(f"node-{tab.name}", tab.key, tab_title(tab.name), partial(navigation.node_tab, name=tab.name))
        for tab in NODE_TABS.values()
    ),
    "Move": (
        _move("down", "j down", "Next row", navigation.down),
        _move("up", "k up", "Previous row", navigation.up),
        _move("top", "g home", "First row", navigation.top),
        _move("bottom", "G end", "Last row", navigation.bottom),
        _move("page-down", "pagedown ctrl+d", "A page down", navigation.page_down),
        _move("page-up", "pageup ctrl+u", "A page up", navigation.page_up),
        _move("left", "left", "Columns to the left", navigation.left),
        _move("right", "right", "Columns to the right", navigation.right),
        _move("follow", "enter", "Follow: node, pod, volume, the node that holds it", navigation.follow),
        _move("back", "escape", "Close, clear the filter, or go back", navigation.back),
        _move("other-pane", "tab shift+tab", "Switch between the upper and the lower pane", navigation.other_pane),
        _move("next-tab", "]", "Next tab of the cluster", navigation.next_tab),
        _move("previous-tab", "[", "Previous tab of the cluster", navigation.previous_tab),
        _move("zoom", "z", "One pane on the whole screen", navigation.zoom),
    ),
}
COMMANDS = {command.name: command for section in SECTIONS.values() for command in section}
