"""Everything the user can do, once: for the keys, `:` commands, the palette, the help and the footer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import cast

from inspector.ui.tabs import NODE_TABS, tab_title


@dataclass(frozen=True)
class Command:
    name: str  # after `:`, and in the configuration file
    keys: tuple[str, ...]
    help: str
    handler: str  # module:function under `inspector.ui`, imported when it is first used
    takes: str = ""  # what may follow the name after `:`; the handler then gets that text too
    given: str = ""  # an argument that is part of the command
    writes: bool = False

    @property
    def works_in_overlays(self) -> bool:
        """While a pane lies over the tables, no key may act on a row that cannot be seen."""
        general = self.handler.startswith(("handlers.moving:", "handlers.general:"))
        return general or self.name in ("filter", "snapshot")

    def function(self) -> Callable[..., None]:
        module, _, name = self.handler.partition(":")
        return cast(Callable[..., None], getattr(import_module(f"inspector.ui.{module}"), name))


def _moving(name: str, keys: str, help: str) -> Command:
    return Command(name, tuple(keys.split()), help, f"handlers.moving:{name.replace('-', '_')}")


def _action(name: str, keys: str, help: str) -> Command:
    return Command(name, tuple(keys.split()), help, f"actions.handlers:{name}", writes=True)


SECTIONS: dict[str, tuple[Command, ...]] = {
    "Move": (
        _moving("down", "j down", "Next row"),
        _moving("up", "k up", "Previous row"),
        _moving("top", "g home", "First row"),
        _moving("bottom", "G end", "Last row"),
        _moving("page-down", "pagedown ctrl+d", "A page down"),
        _moving("page-up", "pageup ctrl+u", "A page up"),
        _moving("left", "left", "Columns to the left"),
        _moving("right", "right", "Columns to the right"),
        _moving("follow", "enter", "Follow: node, pod, volume, the node that holds it"),
        _moving("back", "escape", "Close, clear the filter, or go back"),
        _moving("other-pane", "tab shift+tab", "Switch between the upper and the lower pane"),
        _moving("next-tab", "]", "Next tab of the cluster"),
        _moving("previous-tab", "[", "Previous tab of the cluster"),
        _moving("zoom", "z", "One pane on the whole screen"),
    ),
    "The selected node": tuple(
        Command(f"node-{tab.name}", (tab.key,), tab_title(tab.name), "handlers.moving:node_tab", given=tab.name)
        for tab in NODE_TABS.values()
    ),
    "Tables": (
        Command("filter", ("/",), "Filter: text, !text or -l selector", "handlers.tables:filter_rows"),
        Command("faults", ("ctrl+z",), "Show only faults", "handlers.tables:only_faults"),
        Command("sort", ("s",), "Sort by the next column", "handlers.tables:sort"),
        Command("reverse", ("S",), "Reverse the sort", "handlers.tables:reverse"),
        Command("wide", ("ctrl+w",), "Show all columns", "handlers.tables:wide"),
        Command("mark", ("space",), "Mark or unmark the row", "handlers.tables:mark"),
        Command("mark-all", ("ctrl+a",), "Mark all rows shown, or clear the marks", "handlers.tables:mark_all"),
        Command("column", (), "Add or remove a label column", "handlers.tables:label_column", takes="LABEL"),
    ),
    "RuleContext": (
        Command("explain", ("x",), "Explain what is wrong, and what is safe to do", "handlers.looking:explain"),
        Command("yaml", ("y",), "The object as YAML", "handlers.looking:yaml"),
        Command("info", ("i",), "The whole row; a volume's usage and paths", "handlers.looking:info"),
        Command("logs", ("l",), "Logs of the pod, or of the node's pods", "logs.handlers:logs"),
        Command("node-log", (), "The node's own log", "logs.handlers:node_log"),
        Command("confirm", ("a",), "Ask the server what the node and you may access", "handlers.access:confirm"),
        Command("copy", ("Y",), "Copy a name, the row, YAML or a remedy's command", "handlers.copying:copy"),
        Command("find", ("ctrl+f",), "Find a pod, claim, volume handle or IP", "handlers.fleet:find", takes="TEXT"),
        Command("map", ("m",), "A map of the fleet", "handlers.fleet:fleet_map"),
        Command("group", ("b",), "Totals by zone, pool, type, version or label", "handlers.fleet:group", takes="BY"),
        Command("compare", ("=",), "Compare with a marked node or a well peer", "handlers.fleet:compare", takes="NODE"),
    ),
    "Act": (
        _action("remedy", "f", "Preview the action that fits the finding"),
        _action("cordon", "c", "Cordon"),
        _action("uncordon", "u", "Uncordon"),
        _action("drain", "D", "Drain"),
        _action("evict", "E", "Evict the pod"),
        _action("label", "L", "Change labels"),
        _action("annotate", "A", "Change annotations"),
        _action("taint", "T", "Change taints"),
        _action("fence", "F", "Fence a node that is powered off"),
        _action("unfence", "", "Take a fenced node back"),
        _action("undo", "U", "Undo our last change"),
        Command("journal", ("J",), "The journal of our changes", "actions.handlers:journal"),
    ),
    "Evidence": (
        Command(
            "snapshot", ("ctrl+s",), "Save the cluster, or the marked nodes", "handlers.saving:snapshot", takes="FILE"
        ),
        Command("diff", (), "What changed since a snapshot", "handlers.diffing:diff", takes="FILE"),
        Command("pause", ("p",), "Recording: pause or play", "handlers.replay:pause"),
        Command("step", (".",), "Recording: one change on", "handlers.replay:step"),
        Command("step-back", (",",), "Recording: one change back", "handlers.replay:step_back"),
        Command("forward", (">",), "Recording: jump forward", "handlers.replay:forward"),
        Command("rewind", ("<",), "Recording: jump back", "handlers.replay:rewind"),
        Command("seek", (), "Recording: go to a time", "handlers.replay:seek", takes="TIME"),
    ),
    "App": (
        Command("help", ("?",), "This help", "handlers.general:show_help"),
        Command("command", (":",), "Type a command, or a view such as pods or drivers", "handlers.general:command"),
        Command("palette", ("ctrl+p",), "Search all commands", "handlers.general:palette"),
        Command("data", ("!",), "How complete and current the data is; messages", "handlers.general:data"),
        Command("context", (), "Switch to another context", "handlers.contexts:context", takes="NAME"),
        Command("theme", (), "Change the colours", "handlers.general:theme", takes="NAME"),
        Command("cancel", (), "Stop a drain, a snapshot or a credential plugin", "handlers.general:cancel"),
        Command("quit", ("q",), "Quit", "handlers.general:leave"),
    ),
}
COMMANDS = {command.name: command for section in SECTIONS.values() for command in section}
ALIASES = {"q": "quit", "q!": "quit", "ctx": "context", "h": "help"}


def keymap(configured: Mapping[str, str]) -> dict[str, Command]:
    """The configuration gives a command other keys, separated by spaces, in place of its own."""
    keys = {key: command for command in COMMANDS.values() if command.name not in configured for key in command.keys}
    return keys | {
        key: COMMANDS[name] for name, given in configured.items() if name in COMMANDS for key in given.split()
    }


def keys_of(command: Command, keys: Mapping[str, Command]) -> list[str]:
    """As the help and the footer write them."""
    return [key.replace("ctrl+", "^").replace("escape", "esc") for key, bound in keys.items() if bound is command]
