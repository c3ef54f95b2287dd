"""All that the benchmark assumes about the two screens. Each function takes the screen's lines."""

import re

from tests.bench import fleet

SIZE = (160, 45)
TOP = "g"
DOWN, UP = "j", "k"
NEXT_TAB, PREVIOUS_TAB = "]", "["
NODE_TABS = ("2", "3", "1")
NEXT_SORT = "s"
FILTER, BACKSPACE, ESCAPE = "/", "\x7f", "\x1b"
CURSOR = "▸"

_NODE_ROW = re.compile(r"^\W*(node-\d{5})(?: [✗!])?\s+(?:Not)?Ready")
_TOP_TABS = re.compile(r"Nodes.*Volumes.*Leases")
_NODE_TABS = re.compile(r"Overview.*Pods")


def rows(lines):
    """The visible node rows by name, from the top."""
    return {match[1]: line for line in lines if (match := _NODE_ROW.match(line))}


def shows_pods(row, count=fleet.PODS):
    return bool(re.search(rf"\b{count}/{fleet.POD_LIMIT}\b", row))


def is_live(lines):
    return "● live" in lines[0]


def complete(lines):
    return is_live(lines) and rows(lines) and all(map(shows_pods, rows(lines).values()))


def audited(lines):
    return complete(lines) and "checking" not in lines[0]


def cursor(lines):
    return next((name for name, row in rows(lines).items() if CURSOR in row), None)


def heading(lines):
    """The upper table's column names, which also mark the sort column. A notice can push them down."""
    index = next((index for index, line in enumerate(lines[:-1]) if _TOP_TABS.search(line)), None)
    return index and lines[index + 1].split()


def node_tab(lines):
    """The first word under the node's tabs, and the tabs themselves."""
    index = next((index for index, line in enumerate(lines[:-1]) if _NODE_TABS.search(line)), None)
    return index and (lines[index], lines[index + 1].split()[:1])


def k9s_complete(lines):
    return rows(lines) and all(re.search(rf"\sv1\S+\s+{fleet.PODS}\s", row) for row in rows(lines).values())
