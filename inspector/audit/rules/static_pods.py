"""Pods that a kubelet runs from its own manifests."""

from collections.abc import Iterator

from inspector.analysis.kubelet.static_pods import STATIC_KINDS, StaticState, static_pods
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.rule import rule
from inspector.model.kinds import KUBELET_REPORTS, MANIFESTS, PODS
from inspector.model.meta import split_key
from inspector.model.refs import ObjectRef


@rule("static-pod-shadowed", needs=(MANIFESTS,), uses=STATIC_KINDS)
def static_pod_shadowed(context: RuleContext) -> Iterator[Finding]:
    """Several manifests define the same static pod.

    The kubelet reads every file in its folder whose name does not begin with a dot, and the last by name wins. So
    `etcd.yaml.bak` overrides `etcd.yaml`.
    """
    for row in static_pods(context.store, context.name):
        if row.state is StaticState.SHADOWS and row.manifest:
            yield context.finding(
                Severity.WARNING,
                f"{row.manifest.name} shadows {', '.join(row.rivals)}: they define the same static pod, {row.key}.",
                "Keep one manifest for the pod, and move the copies out of the folder.",
                about=ObjectRef("pod", row.key),
                outlook="Until then, changes to a shadowed file do not last. Deleting the mirror pod changes nothing.",
            )


@rule("static-pod-no-mirror", needs=(KUBELET_REPORTS, PODS), uses=STATIC_KINDS)
def static_pod_no_mirror(context: RuleContext) -> Iterator[Finding]:
    """A kubelet has a static pod that the API server does not show.

    The pod is in the kubelet's own list, but has no mirror pod. So kubectl does not list it, and the scheduler does not
    count its requests.
    """
    for row in static_pods(context.store, context.name):
        if row.own and row.mirror is None and row.state not in (StaticState.SHADOWED, StaticState.UNKNOWN):
            yield context.finding(
                Severity.WARNING,
                f"The kubelet of {context.name} has the static pod {row.key}, but there is no mirror pod.",
                f"Check that the namespace {split_key(row.key)[0]} exists and admits the pod. Read the kubelet's log.",
                about=ObjectRef("pod", row.key),
                outlook="The kubelet keeps trying.",
            )


@rule("static-pod-missing", needs=(MANIFESTS, PODS), uses=STATIC_KINDS)
def static_pod_missing(context: RuleContext) -> Iterator[Finding]:
    """A static pod's manifest is invalid, or has no mirror pod.

    A kubelet reports neither of these as an event. If the kubelet's own list shows that it has the pod,
    `static-pod-no-mirror` is raised instead.
    """
    for row in static_pods(context.store, context.name):
        if row.manifest is None:
            continue
        if row.state is StaticState.INVALID:
            yield context.finding(
                Severity.WARNING,
                f"The kubelet of {context.name} cannot use {row.manifest.name}: {row.reason}.",
                "Correct the manifest, or move the file out of the folder.",
                about=ObjectRef("manifest", row.manifest.name),
            )
        elif row.state in (StaticState.MISSING, StaticState.SHADOWS) and not row.mirror and not row.own:
            yield context.finding(
                Severity.WARNING,
                f"{row.manifest.name} defines the static pod {row.key}, which has no mirror pod.",
                f"Check that this is the kubelet's folder, and that the namespace {split_key(row.key)[0]} exists. "
                "Read the kubelet's log.",
                about=ObjectRef("pod", row.key),
            )
