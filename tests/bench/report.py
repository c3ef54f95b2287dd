"""Samples as Markdown tables, beside their targets."""

import math
import statistics
from dataclasses import dataclass, field

from tests.bench.keys import ACTIONS, ALL


@dataclass
class Row:
    """`targets` maps a size (None: any) to limits, each a number or a (factor, key of `beside`)."""

    title: str
    figure: str
    unit: str
    beside: dict = field(default_factory=dict)
    targets: dict = field(default_factory=dict)


def _limits(small, medium, large):
    return {100: [small], 1000: [medium], 5000: [large]}


def _large(limit):
    return {1000: [limit], 5000: [limit]}


def _beside_get(title, figure, factor):
    return Row(title, figure, "s", {"get nodes": "get"}, _large((factor, "get nodes")))


_COMPLETE = {"k9s": "k9s.complete", "download": "download", "with gzip": "download.gzip"}
_MEMORY = _limits((0.4, "k9s"), 220, 850)
ROWS = [
    Row(
        "First node row on screen", "app.first", "s", {"k9s": "k9s.first", "1,000 nodes": "app.first@1000"},
        _limits((1, "k9s"), (0.6, "k9s"), (1.5, "1,000 nodes")),
    ),
    Row("Every count right, in the app", "app.complete", "s", _COMPLETE, _large((1.25, "download"))),
    Row("Every count right, `get nodes`", "get", "s", _COMPLETE, _large((1, "download"))),
    Row("Every finding in, in the app", "app.audited", "s"),
    Row("Peak memory of the app", "app.memory", "MB", {"k9s": "k9s.memory"}, _MEMORY),
    Row("Peak memory of `get nodes`", "get.memory", "MB", {"k9s": "k9s.memory"}, _MEMORY),
    Row("CPU while nothing changes", "app.idle", "%", {"k9s": "k9s.idle"}, _limits(1, 1, 2)),
    Row("CPU with every Lease renewed each 10 s", "app.leases", "%", {"k9s": "k9s.leases"}, _limits(5, 12, 35)),
    *(
        Row(f"Key to paint{when}, p99: {action}", f"{figure}.{action}", "ms", {}, targets if action == ALL else {})
        for figure, when, targets in (
            ("keys", "", _limits(33, 33, 50)),
            ("loading", " while loading", _limits(66, 66, 100)),
            ("churn", " under pod churn", _limits(66, 66, 100)),
        )
        for action in (ALL, *ACTIONS)
    ),
    Row("A change at the server to the screen, p99", "keys.change", "ms", targets=_limits(250, 250, 500)),
    Row("The same under pod churn", "churn.change", "ms"),
    Row("Lease renewals reached", "app.leases.rate", "a second"),
    Row("Pod churn reached", "churn.rate", "a second"),
    Row("Idle time of the machine under churn", "churn.spare", "%"),
    Row("Time that the VM's host took meanwhile", "churn.steal", "%"),
    Row("CPU for one pod change", "churn.cost", "ms", {"100 nodes": "churn.cost@100"}),
    Row("Memory after pod churn", "churn.memory", "MB", {"early": "churn.memory.before"}, {None: [(1.1, "early")]}),
    Row("`--help`", "help", "s", targets={None: [0.15]}),
    Row("`--version`", "version", "s", targets={None: [0.15]}),
    Row("`get pods --node`", "pods", "s", {"100 nodes": "pods@100"}),
    _beside_get("`audit`", "audit", 1.5),
    Row("Findings of that audit", "audit.findings", ""),
    _beside_get("`fit` of a Pending pod", "fit", 1.2),
    _beside_get("`what-if lose` of a zone", "zone", 2),
    _beside_get("`what-if lose --each node`", "each", 4),
    *(
        Row(f"The MCP tool `{tool}`", f"mcp.{tool}", "ms", targets={1000: [200]})
        for tool in ("audit", "explain", "fit", "what_if", "get", "timeline")
    ),
    Row("`report`", "report", "s", {"get nodes": "get"}),
    Row(
        "`drain --dry-run` of one node", "drain", "s", {"kubectl's and get nodes": "drain.limit"},
        _large((1, "kubectl's and get nodes")),
    ),
    Row("kubectl's own dry run", "drain.kubectl", "s"),
    Row("`snapshot`", "snapshot", "s", {"kubectl": "kubectl"}, {1000: [(0.33, "kubectl")]}),
    Row("Peak memory of `snapshot`", "snapshot.memory", "MB", targets={1000: [400]}),
    _beside_get("Reopening the snapshot", "reopen", 1.5),
    Row("Peak memory of reopening", "reopen.memory", "MB", {"get nodes": "get.memory"}, _large((1.2, "get nodes"))),
    Row("Bare download", "download.plain", "s"),
    Row("Bare download with gzip", "download.gzip", "s"),
    Row("Size of the download", "download.plain.size", "MB"),
    Row("Size of the download with gzip", "download.gzip.size", "MB"),
]  # fmt: skip


def table(results, size):
    """`results` maps each size to its samples by figure."""
    lines = ["| Measure | Result | Samples | Beside | Target | Holds |", "|---|---|---|---|---|---|"]
    for row in ROWS:
        ours = _value(results, size, row.figure)
        others = {name: _value(results, size, figure) for name, figure in row.beside.items()}
        others = {name: value for name, value in others.items() if value is not None}
        if ours is None and not {"k9s", "kubectl"} & set(others):
            continue
        beside = [
            f"{name} {_show(value, row.unit)}" + (f" ({ours / value:.2f}×)" if ours is not None and value else "")
            for name, value in others.items()
        ]
        targets, verdicts = [], []
        for target in row.targets.get(size) or row.targets.get(None, []):
            factor, name = target if isinstance(target, tuple) else (target, None)
            targets.append(f"≤ {factor}× {name}" if name else f"≤ {factor} {row.unit}")
            base = others.get(name) if name else 1
            verdicts.append(None if ours is None or base is None else ours <= factor * base)
        holds = "**no**" if False in verdicts else "?" if None in verdicts else "yes" if verdicts else ""
        count = len(results[size].get(row.figure, []))
        cells = [row.title, _show(ours, row.unit), str(count), ", ".join(beside), ", ".join(targets), holds]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _value(results, size, figure):
    """The p99 of a latency, else the median. "figure@N" is that figure at another size."""
    if figure == "download":  # The limit is the quicker of the two.
        return min(filter(None, (_value(results, size, f"download.{way}") for way in ("plain", "gzip"))), default=None)
    if figure == "drain.limit":
        parts = [_value(results, size, part) for part in ("drain.kubectl", "get")]
        return None if None in parts else sum(parts)
    figure, _, other = figure.partition("@")
    if other and int(other) >= size:
        return None
    samples = sorted(results.get(int(other or size), {}).get(figure, []))
    if not samples:
        return None
    if figure.rpartition(".")[2] in (ALL, *ACTIONS, "change"):
        return samples[math.ceil(0.99 * len(samples)) - 1]
    return statistics.median(samples)


def _show(value, unit):
    if value is None:
        return "not measured"
    digits = 0 if value >= 100 or not unit else 1 if value >= 10 else 2
    return f"{value:,.{digits}f} {unit}".strip()
