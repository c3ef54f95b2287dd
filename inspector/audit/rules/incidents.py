"""Many nodes with one symptom."""

from collections import Counter
from collections.abc import Iterator, Mapping

from inspector.analysis.nodes.incidents import FEWEST_NODES, HealthyNodes, Incident, Separator, SickNode, find_incidents
from inspector.analysis.nodes.signs import is_virtual
from inspector.analysis.nodes.symptom import DOWN, Symptom, SymptomKind
from inspector.analysis.nodes.traits import Attribute, Trait, traits_of
from inspector.analysis.pods.daemon_sets import belongs_to_node
from inspector.analysis.pods.owners import workload_of
from inspector.analysis.wording import listed
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding
from inspector.audit.phrases import sentences
from inspector.audit.rule import Scope, rule
from inspector.audit.tally import Tally
from inspector.audit.workloads import workloads_hit_together
from inspector.model.kinds import DAEMON_SETS, LEASES, NODE_EVENTS, NODES, PODS, WARNINGS
from inspector.model.refs import CLUSTER, ObjectRef
from inspector.model.units import clock_time, counted, duration, epoch
from inspector.store.store import Store

_SUMMARIZED = (
    "containers-not-starting",
    "node-agent-failing",
    "node-flapping",
    "node-not-ready",
    "node-out-of-memory",
    "node-pressure",
    "node-problem",
    "node-unreachable",
    "node-unstable",
    "pods-evicted",
    "pods-failing-on-node",
    "pods-not-starting",
    "pods-rejected",
    "sandboxes-restarting",
)
_SYMPTOMS = {
    SymptomKind.DOWN: "are down",
    SymptomKind.PRESSURE: "have {}",
    SymptomKind.PROBLEM: "report a problem with {}",
    SymptomKind.AGENT: "have a failing pod of {}",
    SymptomKind.FLAPPING: "keep going down and coming back",
    SymptomKind.OUT_OF_MEMORY: "have run out of memory",
    SymptomKind.EVICTIONS: "have evicted pods for lack of {}",
    SymptomKind.REJECTIONS: "have refused pods with {}",
    SymptomKind.RECURRING: "are unstable: each {}",
    SymptomKind.FAILING_PODS: "have pods that {}",
    SymptomKind.NOT_STARTING: "cannot start pods, for the same error",
}
_ROLL_BACK = "Stop that rollout. Put one node back on the healthy nodes' version, and see whether it recovers."
_PLACE = "Check the network, the power and the provider's status there. Do not fence nodes that may only be cut off."
_TEMPLATE = "Check what these nodes were made from and what last changed it, before more are made."
_BUILD = "Check that each image that fails there is built for that architecture. New nodes like them will fail too."
# For each attribute: what nodes that have a trait do, what those without do, and the remedy.
_ATTRIBUTES = {
    Attribute.ARCHITECTURE: ("are {value} machines", "are not {value} machines", _BUILD),
    Attribute.KERNEL: ("run kernel {value}", "do not run kernel {value}", _ROLL_BACK),
    Attribute.OS_IMAGE: ("run {value}", "do not run {value}", _ROLL_BACK),
    Attribute.RUNTIME: ("run {value}", "do not run {value}", _ROLL_BACK),
    Attribute.KUBELET: ("run kubelet {value}", "do not run kubelet {value}", _ROLL_BACK),
    Attribute.DAEMON_SET: ("run revision {value} of DaemonSet {name}", "", _ROLL_BACK),
    Attribute.ZONE: ("are in zone {value}", "are outside zone {value}", _PLACE),
    Attribute.POOL: ("are in pool {value}", "are outside pool {value}", _TEMPLATE),
    Attribute.INSTANCE_TYPE: ("are of type {value}", "are not of type {value}", _TEMPLATE),
    Attribute.SUBNET: ("have an address in {value}", "have no address in {value}", _PLACE),
    Attribute.LABEL: ("have the label {name}={value}", "lack the label {name}={value}", _TEMPLATE),
    Attribute.CREATED_SINCE: ("were created at or after {value}", "", _TEMPLATE),
    Attribute.CREATED_BY: ("were created by {value}", "", "Look for what runs out with age, such as a certificate."),
}
_NOTHING_SEPARATES = "Check what all depend on: the way to the API server, certificates, and the last rollout."
_WORKLOADS_LINKED = 50


def _trait_entries(store: Store, name: str) -> Iterator[tuple[str, Trait]]:
    if _is_compared(store, name):
        yield from (("", trait) for trait in traits_of(store, name))


def _creation_entries(store: Store, name: str) -> Iterator[tuple[str, float | None]]:
    if _is_compared(store, name):
        yield "", epoch(store.nodes[name].metadata.creation_timestamp)


def _is_compared(store: Store, name: str) -> bool:
    node = store.nodes.get(name)
    return node is not None and node.ready and not is_virtual(node)


_TRAITS = Tally((NODES, PODS), _trait_entries, Counter.copy)
_CREATIONS = Tally((NODES,), _creation_entries, Counter.copy)


@rule(
    "nodes-failing-together",
    needs=(NODES,),
    uses=(PODS, LEASES, WARNINGS, NODE_EVENTS, DAEMON_SETS),
    scope=Scope.CLUSTER,
    summarizes=_SUMMARIZED,
)
def nodes_failing_together(context: RuleContext) -> Iterator[Finding]:
    """Three or more nodes have the same symptom, and probably one cause.

    The finding says what sets the sick nodes apart from the healthy ones. It compares architecture, versions, zone,
    pool, instance type, subnet, labels, age and DaemonSet revisions. A trait is named if at least 80% of the sick nodes
    have it, and the share of the healthy nodes is at least 50 percentage points lower. Fisher's exact test must also
    put chance under 5%, after allowing for the number of traits that were tried.

    If no trait sets them apart, it takes ten nodes that fail close together, or half of the cluster. Text output and
    the app fold each node's own finding under this one, while JSON lists them all. Nodes that are down, or cannot start
    pods, because their network plugin fails are part of the finding for that plugin.
    """
    told: set[tuple[Symptom | None, str]] = set()
    # An agent's failure may be the cause of other symptoms, so it comes first.
    for symptom, own in sorted(context.memory.sick.groups(), key=lambda each: each[0].kind is not SymptomKind.AGENT):
        findings = {name: each for name, each in own.items() if (each.follows_from, name) not in told}
        if len(findings) < FEWEST_NODES:
            continue
        sick = _sick_nodes(context, findings)
        for incident in find_incidents(sick, _healthy_nodes(context, sick)):
            told.update((symptom, node.name) for node in incident.members)
            yield _finding(context, symptom, incident, findings, len(sick) + incident.healthy)


def _sick_nodes(context: RuleContext, findings: Mapping[str, Finding]) -> list[SickNode]:
    sick = []
    for name in sorted(findings):
        context.reads_node(name)
        if node := context.store.nodes.get(name):
            created = epoch(node.metadata.creation_timestamp)
            sick.append(SickNode(name, findings[name].since, created, traits_of(context.store, name)))
    return sick


def _healthy_nodes(context: RuleContext, sick: list[SickNode]) -> HealthyNodes:
    """The Ready nodes that do not have the symptom."""
    ready = [node for node in sick if _is_compared(context.store, node.name)]
    traits = context.shared(_TRAITS) - Counter(trait for node in ready for trait in node.traits)
    created = context.shared(_CREATIONS) - Counter(node.created for node in ready)
    return HealthyNodes(created.total(), traits, sorted(each for each in created.elements() if each is not None))


def _finding(
    context: RuleContext, symptom: Symptom, incident: Incident, findings: Mapping[str, Finding], of_nodes: int
) -> Finding:
    names = [node.name for node in incident.members]
    cause, remedy = _separation(context, incident)
    explained = [findings[name] for name in names if findings[name].cause]
    if 2 * len(explained) > len(names):  # the nodes' own evidence says more than a comparison can
        own = explained[0]
        cause = sentences(cause if incident.separators else "", f"On {own.node}, for example: {own.cause}")
        remedy = remedy if incident.separators else f"On {own.node} first: {own.remedy}"
    elif symptom != DOWN and not incident.separators:
        remedy = "Follow the remedy of one node's finding first, and see whether it helps."
    consequences = context.memory.sick.consequences(symptom, names)
    members = [*(findings[name] for name in names), *consequences]
    hit, workloads = _workloads_hit(context, members)
    times = [node.since for node in incident.members if node.since is not None]
    what = _SYMPTOMS[symptom.kind].format(symptom.name or "a resource")
    nodes = "nodes" if context.store.coverage(NODES).whole else "known nodes"
    opening = f"{len(names):,} of {of_nodes:,} {nodes} {what}."
    others = len(findings) - len(names)
    apart = f"{counted(others, 'other node has', 'other nodes have')} the same symptom, reported separately."
    return context.finding(
        max(each.severity for each in members),
        sentences(opening, *_consequences(consequences), cause, _timing(times), hit, apart if others else ""),
        remedy,
        about=CLUSTER,
        related=tuple(workloads[:_WORKLOADS_LINKED]),
        since=min(times, default=None),
        other_nodes=tuple(names),
        whole_node=True,
        cause=cause,
        symptom=symptom,
    )


def _consequences(findings: list[Finding]) -> Iterator[str]:
    for symptom, count in sorted(Counter(each.symptom for each in findings if each.symptom).items()):
        if count > 1:
            yield f"As a result, {count:,} of them {_SYMPTOMS[symptom.kind].format(symptom.name)}."
        elif symptom == DOWN:
            yield "As a result, one of them is down."


def _separation(context: RuleContext, incident: Incident) -> tuple[str, str]:
    """What tells the sick from the healthy, and the remedy that follows from it."""
    if not incident.healthy:
        there = "left" if context.store.coverage(NODES).whole else "known"
        return f"No healthy node is {there} to compare them with.", _NOTHING_SEPARATES
    if not incident.separators:
        return "No version, label, place or age separates them from the healthy beyond chance.", _NOTHING_SEPARATES
    texts = (_separator_text(each, incident) for each in incident.separators)
    return sentences(*texts), _ATTRIBUTES[incident.separators[0].trait.attribute][2]


def _separator_text(separator: Separator, incident: Incident) -> str:
    trait = separator.trait
    having, lacking, _ = _ATTRIBUTES[trait.attribute]
    return (
        f"{separator.sick:,} of {incident.compared:,} sick and {separator.healthy:,} of {incident.healthy:,} healthy "
        f"nodes {(lacking if separator.lacking else having).format(name=trait.name, value=trait.value)}."
    )


def _timing(times: list[float]) -> str:
    if len(times) < 2:
        return ""
    span = max(times) - min(times)
    if span < 1:
        return f"All began at {clock_time(min(times))}."
    return f"The first began at {clock_time(min(times))}, and the last {duration(span)} later."


def _workloads_hit(context: RuleContext, findings: list[Finding]) -> tuple[str, list[ObjectRef]]:
    """A sentence on the workloads that suffer, and those workloads, the worst hit first."""
    if down := [finding.node for finding in findings if finding.symptom == DOWN]:
        return workloads_hit_together(context, down)
    refs = (each for finding in findings for each in (finding.object, *finding.related) if each.kind == "pod")
    pods = filter(None, (context.store.pods.get(each.key) for each in refs))
    named = sorted({workload_of(pod) for pod in pods if not belongs_to_node(pod)})
    return f"The workloads concerned are {listed([str(each) for each in named])}." if named else "", named
