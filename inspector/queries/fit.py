"""The question behind `fit`: which nodes can take this pod, and why not the others?"""

from collections.abc import Collection
from dataclasses import replace

from inspector.analysis.managers.ownership import current_status
from inspector.analysis.managers.prospect import PROSPECT_KINDS, prospect_of
from inspector.analysis.pods.status import scheduler_refusal
from inspector.analysis.scheduling.fit import SCHEDULING_KINDS, fit_pod
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.placer import new_claim, replacement
from inspector.analysis.scheduling.templates import Replicas
from inspector.analysis.scheduling.verdict import scheduling_verdict
from inspector.model.errors import InputError
from inspector.model.kinds import BUDGETS, NODES, PODS
from inspector.model.meta import key_of
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef
from inspector.model.template import WorkloadManifest, WorkloadTemplate
from inspector.queries.explain import find_subject
from inspector.queries.loading import NO_NODE_MATCHES, load_with_version, no_such
from inspector.queries.session import Session
from inspector.reports.fit import FitAnswer
from inspector.store.store import Store
from inspector.views.rows.selection import Selection

FIT_KINDS = (*SCHEDULING_KINDS, BUDGETS, *PROSPECT_KINDS)


def fit_of_pod(store: Store, key: str, nodes: Collection[str] | None = None) -> FitAnswer:
    """For a pod of the store, from what the store has now. One that has a node is judged as its own replacement."""
    overlay, pod = Overlay(store), store.pods[key]
    judged = replacement(overlay, pod) if pod.spec.node_name else pod
    if pod.is_mirror:  # its kubelet makes it again in the same place
        judged = Pod(judged.metadata, pod.spec, judged.status)
    fit = fit_pod(overlay, judged, nodes)
    return FitAnswer(
        ObjectRef("pod", key),
        fit,
        scheduling_verdict(overlay, judged, fit),
        {kind: store.coverage(kind) for kind in FIT_KINDS},
        said=scheduler_refusal(pod),
        present_node=pod.spec.node_name,
        narrowed=nodes is not None,
    )


def fit_of_template(
    store: Store, template: WorkloadTemplate, manifest: WorkloadManifest, nodes: Collection[str] | None = None
) -> FitAnswer:
    """For one more pod of a template that has its namespace. The manifest's claims count as created."""
    overlay = Overlay(store)
    for each in manifest.claims:
        namespace = each.namespace or template.namespace
        if key_of(namespace, each.name) not in store.claims:
            claim = new_claim(overlay, namespace, each.name, each.spec, each.volume_name)
            overlay.put_claim(claim)
    replicas = Replicas(overlay, template)
    with overlay.trial():
        pod, _ = replicas.next_pod()
        fit = fit_pod(overlay, pod, nodes, replicas.filters)
        verdict = scheduling_verdict(overlay, pod, fit)
    return FitAnswer(
        ObjectRef(template.kind.lower(), key_of(template.namespace, template.name)),
        fit,
        verdict,
        {kind: store.coverage(kind) for kind in FIT_KINDS},
        replicas=replicas.how_many_fit([each.node for each in fit.nodes]),
        narrowed=nodes is not None,
    )


def with_prospect(answer: FitAnswer, store: Store, now: float) -> FitAnswer:
    """The answer with the pools that cannot grow for the pod, unless it is about only some nodes."""
    if answer.narrowed:
        return answer
    return replace(answer, prospect=prospect_of(store, current_status(store, now), answer.verdict))


def load_and_fit_pod(session: Session, name: str, selection: Selection) -> FitAnswer:
    """Load what the filters read, and judge the pod that a user means against the selected nodes."""
    nodes = _load(session, selection)
    answer = fit_of_pod(session.store, find_subject(session, ObjectRef("pod", name)).key, nodes)
    return with_prospect(answer, session.store, session.now())


def load_and_fit_manifest(session: Session, manifest: WorkloadManifest, name: str, selection: Selection) -> FitAnswer:
    """Likewise for a manifest's workload. `name` is NAME or KIND/NAME, and may be empty if there is only one."""
    from inspector.kube.manifest_fields import unknown_fields  # slow, and a pod of the cluster does not need it

    template, given = _chosen(manifest, name), session.options.namespace
    written = filter(None, [template.written, *(claim.written for claim in manifest.claims)])
    unknown = [path for each in written for path in unknown_fields(each)]
    if given and template.namespace not in ("", given):
        raise InputError(f"the manifest is for namespace {template.namespace!r}, and -n says {given!r}")
    template = replace(template, namespace=template.namespace or given or session.home_namespace)
    nodes = _load(session, selection)
    answer = replace(fit_of_template(session.store, template, manifest, nodes), unknown_fields=unknown)
    return with_prospect(answer, session.store, session.now())


def _load(session: Session, selection: Selection) -> list[str] | None:
    """The names of the selected nodes, or None for all."""
    optional = [kind for kind in FIT_KINDS if kind not in (NODES, PODS)]
    load_with_version(session, [(kind, None) for kind in FIT_KINDS], optional)
    store = session.store
    if (selection.node is None and selection.selector is None) or not store.coverage(NODES).has_data:
        return None
    if selection.node is not None and selection.node not in store.nodes:
        raise InputError(no_such("node", selection.node, store.nodes))
    names = [name for name in store.nodes if selection.has_node(store, name)]
    if not names:
        raise InputError(NO_NODE_MATCHES)
    return names


def _chosen(manifest: WorkloadManifest, typed: str) -> WorkloadTemplate:
    kind, _, name = typed.rpartition("/")
    found = [
        each
        for each in manifest.workloads
        if name in ("", each.name) and each.kind.lower().startswith(kind.lower().removesuffix("s"))
    ]
    if len(found) == 1:
        return found[0]
    known = ", ".join(f"{each.kind.lower()}/{each.name}" for each in found or manifest.workloads)
    if found:
        raise InputError(f"the manifest has {len(found)} workloads. Name one after the file: {known}")
    raise InputError(f"the manifest has no workload {typed!r}. It has: {known}")
