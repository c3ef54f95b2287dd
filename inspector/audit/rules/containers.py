"""Containers that the node cannot pull, create or start."""

from collections.abc import Iterator

from inspector.analysis.errors.known import Fault, Operation
from inspector.analysis.errors.pods import ContainerError, container_error
from inspector.analysis.pods.status import unready_since
from inspector.analysis.wording import pod_names, pod_objects, quoted
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.grace import is_steady, unsettled_pods
from inspector.audit.remedies import following, start_symptom
from inspector.audit.rule import rule
from inspector.model.kinds import NODES, PODS, WARNINGS
from inspector.model.pod import Pod


@rule(
    "containers-not-starting",
    needs=(NODES, PODS),
    uses=(WARNINGS,),
    defers_to=("node-agent-failing", "csi-plugin-down"),
)
def containers_not_starting(context: RuleContext) -> Iterator[Finding]:
    """A node cannot pull an image or start a container, for a known error that is not the workload's fault.

    Examples are a full disk, a damaged image store, and a registry that limits pulls or cannot be reached. A pod is
    reported after `pod-start-seconds`, and pods with the same error share one finding. A workload's own error, such as
    a wrong tag, is not reported here, but `explain` shows it.
    """
    groups: dict[str, list[tuple[Pod, ContainerError]]] = {}
    for pod in context.once(unsettled_pods):
        error = None if pod.deleting or pod.finished else container_error(context.store, pod)
        if error is None or error.known is None or error.known.fault is Fault.WORKLOAD:
            continue
        late = is_steady(context) and context.lasted(unready_since(pod), context.thresholds.pod_start_seconds)
        if late and not context.reported(*pod_objects([pod])):
            groups.setdefault(error.known.id, []).append((pod, error))
    for group in groups.values():
        pods, error = [pod for pod, _ in group], group[0][1]
        what = "pull an image" if error.step is Operation.PULL else "start a container"
        first, *others = pod_objects(pods)
        finding = context.finding(
            Severity.WARNING,
            f"{context.name} cannot {what} for {pod_names(pods)}: {quoted(error.message)}",
            "",
            about=first,
            related=tuple(others),
            since=min(filter(None, map(unready_since, pods))),
            symptom=start_symptom(error.known),
        )
        yield following(finding, error.known)
