"""What kubeadm leaves on a node, and how its control-plane pods differ between nodes."""

from dataclasses import dataclass

from inspector.analysis.kubelet.pod_sources import mirror_pods
from inspector.analysis.kubelet.usage import report_of
from inspector.model.kinds import CONTROL_PLANE
from inspector.model.manifest import PodDefinition
from inspector.model.redaction import REDACTED
from inspector.store.store import Store

CRI_SOCKET = "kubeadm.alpha.kubernetes.io/cri-socket"
ABSENT = "(not set)"
# Their values name the node itself, so only whether they are set is compared.
_OWN_TO_A_NODE = frozenset(
    {
        "--advertise-address",
        "--advertise-client-urls",
        "--bind-address",
        "--initial-advertise-peer-urls",
        "--listen-client-urls",
        "--listen-metrics-urls",
        "--listen-peer-urls",
        "--name",
    }
)
# Written once, and otherwise on the first node than on those that joined.
_BOOTSTRAP = frozenset({"--initial-cluster", "--initial-cluster-state"})


@dataclass(frozen=True, slots=True)
class KubeadmFacts:
    """What a node and its static pods tell of kubeadm's setup."""

    cri_socket: str
    apiserver_endpoint: str
    etcd_client_urls: str


@dataclass(frozen=True, slots=True)
class ComponentDifference:
    """Where a control-plane component differs between nodes."""

    component: str
    setting: str  # "pod", "image" or a flag
    values: dict[str, str]  # by node


def kubeadm_facts(store: Store, name: str) -> KubeadmFacts:
    node, report = store.nodes.get(name), report_of(store, name)
    # From 1.34 kubeadm no longer writes the annotation.
    socket = (node and node.metadata.annotations.get(CRI_SOCKET)) or ""
    notes = [pod.metadata.annotations for pod in mirror_pods(store, name).values()]
    return KubeadmFacts(
        socket or (report.config.container_runtime_endpoint if report and report.config else ""),
        max((each.apiserver_endpoint for each in notes), default=""),
        max((each.etcd_client_urls for each in notes), default=""),
    )


def control_plane(store: Store) -> dict[str, dict[str, PodDefinition]]:
    """The mirror pods, by node and component."""
    found: dict[str, dict[str, PodDefinition]] = {}
    for pod in store.all(CONTROL_PLANE).values():
        if pod.metadata.annotations.config_mirror is not None and (component := pod.metadata.labels.get("component")):
            found.setdefault(pod.nodes()[0], {})[component] = pod
    return dict(sorted(found.items()))


def flags_are_hidden(store: Store) -> bool:
    return any(REDACTED in _words(pod) for pod in store.all(CONTROL_PLANE).values())


def control_plane_differences(store: Store) -> list[ComponentDifference]:
    nodes, found = control_plane(store), []
    for component in sorted({component for pods in nodes.values() for component in pods}):
        settings = {node: _settings(pods[component]) for node, pods in nodes.items() if component in pods}
        if len(settings) < len(nodes):
            found.append(
                ComponentDifference(component, "pod", {n: "present" if n in settings else "absent" for n in nodes})
            )
        for name in sorted({name for each in settings.values() for name in each}, key=lambda n: (n != "image", n)):
            values = {node: each.get(name, ABSENT) for node, each in settings.items()}
            if len(set(values.values())) > 1:
                found.append(ComponentDifference(component, name, values))
    return found


def _settings(pod: PodDefinition) -> dict[str, str]:
    settings, flag = {"image": str(_container(pod).get("image", ""))}, ""
    for word in _words(pod):
        if word.startswith("-"):
            flag, _, word = word.partition("=")
        if flag and flag not in _BOOTSTRAP:
            settings[flag] = " ".join(filter(None, (settings.get(flag), word)))
    return {name: "(set)" if name in _OWN_TO_A_NODE or not value else value for name, value in settings.items()}


def _container(pod: PodDefinition) -> dict[str, object]:
    containers = pod.spec.get("containers")
    return containers[0] if isinstance(containers, list) and containers and isinstance(containers[0], dict) else {}


def _words(pod: PodDefinition) -> list[str]:
    parts = (_container(pod).get(name) for name in ("command", "args"))
    return [str(word) for part in parts if isinstance(part, list) for word in part]
