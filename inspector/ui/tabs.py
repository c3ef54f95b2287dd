"""The tabs: those of the cluster above, and those of the selected node below. A new tab is one entry here."""

from collections.abc import Callable
from dataclasses import dataclass

from inspector.views.base import ViewContext, Want
from inspector.views.cells import Cell
from inspector.views.pages.lease_page import lease_page
from inspector.views.pages.overview import overview

# Names of views.
TOP_TABS = ("nodes", "volumes", "leases", "findings", "timeline", "pods")


@dataclass(frozen=True)
class NodeTab:
    """A tab about the selected node: a page, or else that node's rows of the view with the same name."""

    name: str
    key: str
    page: Callable[[ViewContext, str], list[Cell]] | None = None
    wants: Callable[[str], list[Want]] = lambda _: []  # what the page needs loaded
    shows_findings: bool = False
    live_commands: tuple[str, ...] = ()  # what the footer offers on this tab when there is a server to ask


# The first rows must not wait for this page's imports.
def _kubelet_page(context: ViewContext, node: str) -> list[Cell]:
    from inspector.views.pages.kubelet_page import kubelet_page

    return kubelet_page(context, node)


def _kubelet_wants(node: str) -> list[Want]:
    from inspector.views.pages.kubelet_page import wants

    return wants(node)


NODE_TABS = {
    tab.name: tab
    for tab in (
        NodeTab("overview", "1", overview, shows_findings=True),
        NodeTab("pods", "2"),
        NodeTab("volumes", "3"),
        NodeTab("lease", "4", lease_page),
        NodeTab("events", "5"),
        NodeTab("devices", "6"),
        NodeTab("endpoints", "7"),
        NodeTab("images", "8"),
        NodeTab("kubelet", "9", _kubelet_page, _kubelet_wants),
        NodeTab("access", "0", live_commands=("confirm",)),
        NodeTab("timeline", "t"),
    )
}


def tab_title(name: str) -> str:
    return name.replace("-", " ").capitalize()
