"""A failing or missing agent in words: what is wrong, whether the node or its rollout is at fault, and what to do."""

from typing import NamedTuple

from inspector.analysis.errors.known import KnownError, error_of_event
from inspector.analysis.errors.pods import container_error
from inspector.analysis.nodes.agents import AgentFailure, limit_killed_at, revision_of
from inspector.analysis.nodes.spread import AgentSpread
from inspector.analysis.pods.daemon_sets import daemon_set_of
from inspector.analysis.pods.status import summarize
from inspector.analysis.wording import agree, quoted
from inspector.audit.agents import FailingAgent, MissingAgent, elsewhere
from inspector.audit.context import RuleContext
from inspector.audit.grace import current_warning
from inspector.audit.phrases import sentences
from inspector.model.kinds import PODS
from inspector.model.meta import split_key
from inspector.model.units import counted, size

VERBS = {
    AgentFailure.CRASHING: "is crashing",
    AgentFailure.CANNOT_START: "cannot start",
    AgentFailure.NOT_READY: "is not ready",
    AgentFailure.NOT_STARTED: "has not started",
}


class Account(NamedTuple):
    """What there is to say of a failing agent, after the sentence that names it."""

    details: str
    remedy: str
    command: str  # that shows its log, if it has one
    error: KnownError | None


def account_of(context: RuleContext, failing: FailingAgent) -> Account:
    how, error = _how(context, failing)
    spread = spread_here(context, failing)
    first = sentences(error.remedy, error.avoid) if error else _first_step(failing)
    return Account(
        sentences(how, error.cause if error else "", _where(context, failing, spread)),
        sentences(first, _next_step(failing, spread, has_error=error is not None)),
        _log_command(context, failing),
        error,
    )


def spread_here(context: RuleContext, failing: FailingAgent) -> AgentSpread:
    """Where the agent fails. That is unknown for a pod without a container, which is not counted among the failing."""
    if failing.fault.failure is AgentFailure.NOT_STARTED:
        return AgentSpread.UNKNOWN
    return elsewhere(context, failing.agent).spread


def why_missing(missing: MissingAgent) -> tuple[str, str]:
    """A sentence on why a DaemonSet has no pod here, and the remedy."""
    name = f"DaemonSet {missing.agent}"
    if not missing.selected:
        return (
            f"{name} does not select this node.",
            "Compare the node's labels with the DaemonSet's node selector and affinity, and correct either.",
        )
    if missing.taint:
        return (
            f"{name} does not tolerate the taint {missing.taint}.",
            "Give the DaemonSet a toleration for that taint.",
        )
    return (
        f"{name} should have one here.",
        "Look for a Pending pod of the DaemonSet, and read its events for a quota or a webhook that refuses its pods.",
    )


def _how(context: RuleContext, failing: FailingAgent) -> tuple[str, KnownError | None]:
    pod, status = failing.pod, failing.fault.container
    if error := container_error(context.store, pod):
        said = f": {quoted(error.message)}" if error.message else "."
        return f"Container {error.container} is in {summarize(pod).status}{said}", error.known
    if status is not None and failing.fault.failure is AgentFailure.CRASHING:
        ended = status.state.terminated or status.last_state.terminated
        last = f", last after {ended.reason or 'an exit'} (exit code {ended.exit_code})" if ended else ""
        if limit := limit_killed_at(pod, failing.fault):
            last += f", with a memory limit of {size(limit)}"
        probe = current_warning(context, pod, "Unhealthy")
        restarted = f"Container {status.name} has restarted {counted(status.restart_count, 'time')}{last}."
        if probe is None:
            return restarted, None
        return f"{restarted} The kubelet says: {quoted(probe.message)}", error_of_event(probe)
    if event := current_warning(context, pod):
        return f"The kubelet says: {quoted(event.message)}", error_of_event(event)
    return "", None


def _where(context: RuleContext, failing: FailingAgent, spread: AgentSpread) -> str:
    counts = elsewhere(context, failing.agent)
    others = f"{counts.working} other {agree(counts.working, 'node', 'nodes')}"
    revision = revision_of(failing.pod)[1]
    nodes = "nodes" if context.store.coverage(PODS).covers_namespace(failing.pod.metadata.namespace) else "known nodes"
    match spread:
        case AgentSpread.UNKNOWN:
            return ""
        case AgentSpread.ONE_NODE if limit_killed_at(failing.pod, failing.fault):
            return f"It works on {others}, where it may have less to do."
        case AgentSpread.ONE_NODE:
            return f"It works on {others}, so the cause is likely on this one."
        case AgentSpread.SOME_NODES | AgentSpread.MOST_NODES:
            return f"It fails on {counts.failing} of its {counts.total} {nodes}."
        case AgentSpread.EVERYWHERE:
            return f"It fails on all of its {counts.total} {nodes}, so the cause is one that they share."
        case AgentSpread.NEW_REVISION:
            return (
                f"This looks like a bad rollout: every pod of revision {revision} fails ({counts.failing}), and "
                f"another revision works on {others}."
            )
        case AgentSpread.OLD_REVISION:
            return f"This pod is of the old revision {revision}, and a newer one works on {others}."


def _first_step(failing: FailingAgent) -> str:
    pod, status = failing.pod, failing.fault.container
    if failing.fault.failure in (AgentFailure.NOT_STARTED, AgentFailure.CANNOT_START) or status is None:
        return f"Read the events of pod {pod.key}, and the kubelet's log."
    if limit_killed_at(pod, failing.fault):
        return f"Raise the memory limit of container {status.name}, unless the node itself is short of memory."
    ended = status.state.terminated or status.last_state.terminated
    if failing.fault.failure is AgentFailure.CRASHING and ended is not None and ended.reason == "OOMKilled":
        return f"Container {status.name} runs out of memory: raise its request."
    return f"Read the log of pod {pod.key}."


def _next_step(failing: FailingAgent, spread: AgentSpread, *, has_error: bool) -> str:
    if failing.pod.is_mirror:
        return "Check its manifest on the node for a recent change. Deleting the mirror pod restarts nothing."
    undo = "kubectl rollout undo" if daemon_set_of(failing.pod) else "through its own controller"
    match spread:
        case AgentSpread.NEW_REVISION:
            return f"Roll DaemonSet {failing.agent} back ({undo}), and leave the pods that work alone."
        case AgentSpread.OLD_REVISION:
            return "Delete the pod, so that it is replaced by the newer revision."
        case AgentSpread.EVERYWHERE | AgentSpread.MOST_NODES:
            return (
                f"If DaemonSet {failing.agent} was changed, roll it back ({undo}); otherwise check what its pods "
                "share, such as their configuration and rights."
            )
        case AgentSpread.SOME_NODES if not has_error:
            return "Look for what the failing nodes share."
        case AgentSpread.ONE_NODE if not has_error and not limit_killed_at(failing.pod, failing.fault):
            return "Compare this node with one where it works, and leave the DaemonSet as it is."
    return ""


def _log_command(context: RuleContext, failing: FailingAgent) -> str:
    status = failing.fault.container
    if status is None or failing.fault.failure is AgentFailure.CANNOT_START:
        return ""
    namespace, name = split_key(failing.pod.key)
    previous = ("--previous",) if failing.fault.failure is AgentFailure.CRASHING else ()
    return context.commands.kubectl("logs", "-n", namespace, name, "-c", status.name, *previous)
