"""The tabs: those of the cluster above, and those of the selected node below. A new tab is one entry here."""

from collections.abc import Callable
from dataclasses import dataclass

from inspector.views.base import ViewContext, Want
from inspector.views.catalog import APP_VIEWS
from inspector.views.cells import Cell
from inspector.views.pages.lease_page import lease_page
from inspector.views.pages.overview import overview


@dataclass(frozen=True)
class ClusterView:
    """How a table of the whole cluster is reached. All are listed by `v`, and open by their name after `:`."""

    name: str  # of the view
    help: str
    key: str = ""
    has_tab: bool = True  # ten tabs fit in 120 columns


CLUSTER_VIEWS = {
    each.name: each
    for each in (
        ClusterView("nodes", "The nodes, with those in trouble first", "N"),
        ClusterView("volumes", "Each volume on each node, and its state", "V"),
        ClusterView("leases", "The nodes' heartbeats"),
        ClusterView("findings", "All that the rules have found", "X"),
        ClusterView("timeline", "What changed, and when"),
        ClusterView("pods", "The pods of the whole cluster", "P"),
        ClusterView("pending", "The pods without a node, and why they have none", "Q"),
        ClusterView("workloads", "The workloads, and how many of their pods are ready", "W"),
        ClusterView("budgets", "The disruption budgets, and what they allow", "B"),
        ClusterView("pools", "The node pools, and the room that they have left", "O"),
        ClusterView("events", "The events of the nodes and of what is on them", has_tab=False),
        ClusterView("drivers", "The CSI drivers and their attach slots", has_tab=False),
        ClusterView("devices", "GPUs and other devices", has_tab=False),
        ClusterView("endpoints", "The Service endpoints on each node", has_tab=False),
        ClusterView("images", "The container images on each node", has_tab=False),
        ClusterView("static-pods", "The pods that kubelets run from their own files", has_tab=False),
        ClusterView("access", "What each node's kubelet may read", has_tab=False),
    )
    if each.name in APP_VIEWS
}
TOP_TABS = tuple(each.name for each in CLUSTER_VIEWS.values() if each.has_tab)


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
