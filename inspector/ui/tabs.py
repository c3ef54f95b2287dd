"""The tabs: those of the cluster above, and those of the selected node below."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import cast

from inspector.views.base import ViewContext, Want
from inspector.views.cells import Cell

TOP_TABS = ("nodes", "volumes", "leases", "findings", "timeline")


@dataclass(frozen=True)
class NodeTab:
    name: str  # a view's, unless it has a page
    key: str
    page: str = ""  # the module in `views.pages` whose function of the same name draws it

    def content(self) -> Callable[[ViewContext, str], list[Cell]]:
        return cast(
            Callable[[ViewContext, str], list[Cell]],
            getattr(import_module(f"inspector.views.pages.{self.page}"), self.page),
        )

    def wants(self, node: str) -> list[Want]:
        wants = getattr(import_module(f"inspector.views.pages.{self.page}"), "wants", None)
        return cast(list[Want], wants(node)) if wants else []


NODE_TABS = {
    tab.name: tab
    for tab in (
        NodeTab("overview", "1", "overview"),
        NodeTab("pods", "2"),
        NodeTab("volumes", "3"),
        NodeTab("lease", "4", "lease_page"),
        NodeTab("events", "5"),
        NodeTab("devices", "6"),
        NodeTab("endpoints", "7"),
        NodeTab("images", "8"),
        NodeTab("kubelet", "9", "kubelet_page"),
        NodeTab("access", "0"),
        NodeTab("timeline", "t"),
    )
}


def tab_title(name: str) -> str:
    return name.replace("-", " ").capitalize()
