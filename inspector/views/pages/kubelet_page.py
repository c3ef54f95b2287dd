"""One node as its kubelet sees it: health, usage, pods, static pods, configuration and kubeadm's traces."""

from collections import Counter

from inspector.analysis.kubelet.kubeadm import control_plane, control_plane_differences, flags_are_hidden, kubeadm_facts
from inspector.analysis.kubelet.pod_sources import disagreements, nominations, pod_source
from inspector.analysis.kubelet.static_pods import static_pods
from inspector.analysis.kubelet.usage import bytes_fill, eviction_floor, filesystems, inodes_fill, is_fresh, report_of
from inspector.model.coverage import State
from inspector.model.kinds import CONTROL_PLANE, KUBELET_REPORTS, MANIFESTS, NODE_METRICS, POD_DEFINITIONS, PODS
from inspector.model.kubelet import CONFIG_PATH, HEALTH_PATH, PODS_PATH, SUMMARY_PATH, KubeletConfig
from inspector.model.units import age, counted, size
from inspector.views.base import ViewContext, Want
from inspector.views.cells import Cell, Span, Tone, bar, some
from inspector.views.gaps import gaps
from inspector.views.pages.layout import aligned, heading, labelled
from inspector.views.static_pods import state_cell
from inspector.views.usage import node_usage_lines
from inspector.views.volume_usage import fill_cells

_SOURCES = {"api": "from the API server", "file": "from files", "http": "from a URL"}


def wants(node: str) -> list[Want]:
    return [
        (KUBELET_REPORTS, node),
        (NODE_METRICS, None),
        (MANIFESTS, None),
        (POD_DEFINITIONS, node),
        (CONTROL_PLANE, None),
    ]


def kubelet_page(context: ViewContext, node: str) -> list[Cell]:
    return [
        _health(context, node),
        *heading("Usage"),
        *node_usage_lines(context, node),
        *_filesystems(context, node),
        *heading("Pods"),
        *_pods(context, node),
        *_nominations(context, node),
        *_static_pods(context, node),
        *_configuration(context, node),
        *_kubeadm(context, node),
    ]


def why_unanswered(context: ViewContext, node: str, path: str) -> str:
    """Why there is no answer of the kubelet on this path. Empty if there is one."""
    if report := report_of(context.store, node):
        return f"No answer on /{path}: {report.errors[path]}" if path in report.errors else ""
    coverage = context.store.coverage(KUBELET_REPORTS)
    if coverage.state is State.FORBIDDEN:
        return f"The kubelet is not asked: {coverage.reason}."
    # Only a live source polls. The part in a file is all that there will be.
    if coverage.state is State.LOADING or coverage.polled:
        return "Asking the kubelet…"
    return "The kubelet's answers were not collected; snapshot --kubelet saves them."


def _health(context: ViewContext, node: str) -> Cell:
    report = report_of(context.store, node)
    if report is None:
        return Span(why_unanswered(context, node, HEALTH_PATH), Tone.DIM)
    fresh = is_fresh(report, context.now)
    asked = Span(f"  asked {age(report.asked_at, context.now)} ago", Tone.DIM if fresh else Tone.WARN)
    if report.health == "ok":
        return [Span("● The kubelet is healthy.", Tone.GOOD) if fresh else Span("The kubelet was healthy."), asked]
    if report.health is None:
        return [Span(f"✗ The kubelet does not answer: {report.errors.get(HEALTH_PATH, '?')}", Tone.BAD), asked]
    return [Span(f"✗ The kubelet is not healthy: {report.health}", Tone.BAD), asked]


def _own_failure(context: ViewContext, node: str, path: str) -> list[Cell]:
    """Why this path failed, unless the first line of the page has said so."""
    report = report_of(context.store, node)
    if report is None or report.errors.get(path) in (None, report.errors.get(HEALTH_PATH)):
        return []
    return [Span(f"  {why_unanswered(context, node, path)}", Tone.WARN)]


def _filesystems(context: ViewContext, node: str) -> list[Cell]:
    report = report_of(context.store, node)
    if report is None or report.summary is None:
        return _own_failure(context, node, SUMMARY_PATH)
    rows: list[list[Cell]] = []
    for each in filesystems(report):
        for title, signal, fill, word in (
            (each.name, "available", bytes_fill(each.stats), size),
            (f"{each.name} inodes", "inodesFree", inodes_fill(each.stats), "{:,}".format),
        ):
            floor = eviction_floor(report, each, signal, fill.capacity) if fill else None
            rows.append(
                [title, *fill_cells(fill, word), Span(f"evicts below {word(floor)}" if floor else "", Tone.DIM)]
            )
    limits = report.summary.node.rlimit
    if limits.curproc is not None and limits.maxpid:
        rows.append(["processes", bar(limits.curproc, limits.maxpid), f"{limits.curproc:,} of {limits.maxpid:,}"])
    return aligned(rows)


def _pods(context: ViewContext, node: str) -> list[Cell]:
    store, report = context.store, report_of(context.store, node)
    pairs: list[tuple[str, Cell]] = []
    if store.coverage(PODS).covers_node(node):
        pairs.append(("API server", _by_source([pod_source(pod) for pod in store.on_node(PODS, node)])))
    else:
        pairs.append(("API server", Span("; ".join(gaps(store, [PODS], context.now, node)), Tone.DIM)))
    if report and report.pods is not None:
        pairs.append(("Kubelet", _by_source([pod.metadata.annotations.config_source or "api" for pod in report.pods])))
    lines, disputes = labelled(pairs), disagreements(store, node)
    if disputes is None or report is None:
        return lines + _own_failure(context, node, PODS_PATH)
    rows: list[list[Cell]] = [[Span(f"! {key}", Tone.WARN), str(verdict)] for key, verdict in disputes.items()]
    in_one_only = {pod.key for pod in store.on_node(PODS, node)} ^ {pod.key for pod in report.pods or ()}
    lines += aligned(rows)
    if harmless := len(in_one_only - disputes.keys()):
        why = "A pod that has finished, is being deleted or has just been created may be missing from one list"
        lines.append(Span(f"  {why}, which is so for {counted(harmless, 'pod')} here.", Tone.DIM))
    elif not rows:
        lines.append(Span("  The two lists agree.", Tone.DIM))
    return lines


def _by_source(sources: list[str]) -> str:
    parts = [f"{count} {_SOURCES.get(source, source)}" for source, count in sorted(Counter(sources).items())]
    return counted(len(sources), "pod") + (f": {', '.join(parts)}" if set(sources) - {"api"} else "")


def _nominations(context: ViewContext, node: str) -> list[Cell]:
    found = nominations(context.store, node)
    rows: list[list[Cell]] = [[pod.key, "nominated to this node, and not bound yet"] for pod in found.waiting]
    rows += [[pod.key, f"bound here, but nominated to {pod.status.nominated_node_name}"] for pod in found.arrived]
    return heading("Nominations") + aligned(rows) if rows else []


def _static_pods(context: ViewContext, node: str) -> list[Cell]:
    store = context.store
    rows: list[list[Cell]] = [
        [row.key or "-", state_cell(row), row.manifest.name if row.manifest else row.source, row.hash, row.reason]
        for row in static_pods(store, node)
    ]
    trouble = gaps(store, [MANIFESTS], context.now) if store.coverage(MANIFESTS).reason else []
    notes: list[Cell] = [Span(f"  {line}", Tone.WARN) for line in trouble]
    if not rows:
        return heading("Static pods") + notes if notes else []
    if not notes and not store.coverage(MANIFESTS).covers_node(node):
        notes = [Span(f"  The API cannot show the files. To compare: --node {node} --manifests DIR", Tone.DIM)]
    return [*heading("Static pods"), *aligned(rows, titles=("", "STATE", "FROM", "HASH", "")), *notes]


def _configuration(context: ViewContext, node: str) -> list[Cell]:
    report = report_of(context.store, node)
    lines = labelled(_settings(report.config)) if report and report.config else _own_failure(context, node, CONFIG_PATH)
    return heading("Configuration") + lines if lines else []


def _settings(config: KubeletConfig) -> list[tuple[str, Cell]]:
    def joined(values: dict[str, str], sign: str = "=") -> str:
        return ", ".join(f"{name}{sign}{value}" for name, value in sorted(values.items()))

    def known(value: object) -> str:
        return "" if value is None else str(value).lower()

    grace = config.eviction_soft_grace_period
    soft = {name: f"{value} for {grace.get(name, '?')}" for name, value in config.eviction_soft.items()}
    high, low = config.image_gc_high_threshold_percent, config.image_gc_low_threshold_percent
    collection = "off" if high == 100 else f"from {high}% down to {low}%"
    files, headers = config.container_log_max_files, ", ".join(config.static_pod_url_header)
    return [
        ("Hard eviction", joined(config.eviction_hard, "<") or "none"),
        ("Soft eviction", joined(soft, "<")),
        ("Reserved for Kubernetes", joined(config.kube_reserved) or "none"),
        ("Reserved for the system", joined(config.system_reserved) or "none"),
        ("Reserved CPUs", config.reserved_system_cpus),
        ("Most pods", known(config.max_pods)),
        ("Processes a pod", known(config.pod_pids_limit) if (config.pod_pids_limit or 0) > 0 else ""),
        ("Image collection", "" if high is None else collection),
        ("Container logs", f"{files} files of {config.container_log_max_size}" if files else ""),
        ("Runtime", config.container_runtime_endpoint),
        ("Cgroup driver", config.cgroup_driver),
        ("CPU manager", config.cpu_manager_policy),
        ("Topology manager", config.topology_manager_policy),
        ("Controller attaches", known(config.enable_controller_attach_detach)),
        ("Lease seconds", known(config.node_lease_duration_seconds)),
        ("Shutdown grace", config.shutdown_grace_period),
        ("Static pod path", config.static_pod_path),
        ("Static pod URL", config.static_pod_url + (headers and f" with the headers {headers}")),
        ("Feature gates", joined({name: known(on) for name, on in config.feature_gates.items()})),
    ]


def _kubeadm(context: ViewContext, node: str) -> list[Cell]:
    facts = kubeadm_facts(context.store, node)
    lines = labelled(
        [
            ("CRI socket", facts.cri_socket),
            ("API server advertises", facts.apiserver_endpoint),
            ("etcd advertises", facts.etcd_client_urls),
        ]
    )
    return (heading("kubeadm") + lines if lines else []) + _control_plane(context, node, bool(facts.apiserver_endpoint))


def _control_plane(context: ViewContext, node: str, runs_apiserver: bool) -> list[Cell]:
    store, title = context.store, heading("Differences from other control-plane nodes")
    nodes = control_plane(store)
    if node not in nodes and not runs_apiserver:
        return []
    notes = gaps(store, [CONTROL_PLANE], context.now)
    rows: list[list[Cell]] = []
    for each in control_plane_differences(store):
        by_value: dict[str, list[str]] = {}
        for name, value in sorted(each.values.items(), key=lambda item: item[0] != node):
            by_value.setdefault(value, []).append(name)
        for index, (value, names) in enumerate(by_value.items()):
            subject = "" if index else f"{each.component} {each.setting}"
            rows.append([subject, some(names, 3), Span(value, Tone.WARN if names == [node] else Tone.PLAIN)])
    if rows:
        notes.append("If a change to a manifest does not take, look for a backup copy beside it.")
    elif not notes:
        notes.append(f"None among {len(nodes)} nodes." if len(nodes) > 1 else "No other is known.")
    if flags_are_hidden(store):
        notes.append("Flags are redacted in this file, so only images are compared.")
    return [*title, *aligned(rows), *(Span(f"  {note}", Tone.DIM) for note in notes)]
