"""The filters, held against the real kube-scheduler."""

from collections import Counter

import pytest

from inspector.analysis.scheduling import reasons as r
from inspector.analysis.scheduling.fit import SCHEDULING_KINDS, fit_pod
from inspector.analysis.scheduling.overlay import Overlay
from inspector.analysis.scheduling.preemption import PreemptionOutcome, preemption
from inspector.analysis.scheduling.wording import describe
from inspector.model.kinds import BUDGETS, RESOURCE_CLAIMS
from tests.analysis.scheduling.clusters import (
    HOST,
    NAMESPACES,
    RandomCluster,
    foundations,
    priority_class,
    store_of,
)
from tests.lab import Lab, programs, wait_for
from tests.lab import objects as o
from tests.lab.scheduler import ask_scheduler

# A part of the scheduler's words for each of our reasons, in every wording that it has had.
WORDS = {
    r.Cordoned: ["were unschedulable"],
    r.Untolerated: ["untolerated taint"],
    r.LabelMismatch: ["didn't match Pod's node affinity"],
    r.PortTaken: ["didn't have free ports"],
    r.DiskInUse: ["no available disk"],
    r.ClaimInUse: ["ReadWriteOncePod"],
    r.AttachLimit: ["exceed max volume count"],
    r.VolumeElsewhere: ["PersistentVolume's node affinity", "volume node affinity conflict"],
    r.NoFreeVolume: ["didn't find available persistent volumes"],
    r.NoStorage: ["enough free storage"],
    r.VolumeInOtherZone: ["no available volume zone"],
    r.SpreadLabelMissing: ["(missing required label)"],
    r.Skewed: ["topology spread constraints"],
    r.NoCompanion: ["didn't match pod affinity rules"],
    r.Avoids: ["didn't match pod anti-affinity rules"],
    r.AvoidedBy: ["existing pods anti-affinity rules"],
}
SAME_WORDS = {r.ClaimPinned: r.NoFreeVolume, r.ClassNotAllowed: r.NoFreeVolume}
LEFT_OUT = ("didn't satisfy plugin(s)", "filtered out by the prefilter result")


@pytest.fixture(scope="module")
def cluster(lab_programs):
    with Lab(controllers=False) as lab:
        lab.create(foundations())
        yield lab


@pytest.fixture
def empty(cluster):
    yield cluster
    cluster.stop_scheduler()
    clear(cluster)


def clear(lab):
    for pod in lab.list("pods"):
        if pod["metadata"].get("finalizers"):
            lab.patch("pods", pod["metadata"]["name"], {"metadata": {"finalizers": None}}, pod["metadata"]["namespace"])
    for namespace in NAMESPACES:
        for kind in ("pods", "persistentvolumeclaims", "csistoragecapacities", "poddisruptionbudgets"):
            lab.request("DELETE", lab.path(kind, None, namespace), {"gracePeriodSeconds": 0})
    for kind in ("nodes", "csinodes", "persistentvolumes", "volumeattachments"):
        lab.request("DELETE", lab.path(kind))


def overlay_of(lab):
    kinds = [each for each in (*SCHEDULING_KINDS, BUDGETS) if each is not RESOURCE_CLAIMS]
    store = store_of([lab.list(kind.resource) for kind in kinds])
    store.server_version = lab.request("GET", "/version")["gitVersion"]
    return Overlay(store)


def their_counts(verdict):
    counts = Counter()
    for words, count in verdict.counts.items():
        if not any(each in words for each in LEFT_OUT):
            ours = (reason for reason, parts in WORDS.items() if any(part in words for part in parts))
            counts[next(ours, words)] += count
    return counts


def our_counts(fit, tried):
    """The scheduler stops at the first plugin that fails. Two of them can give several reasons."""
    counts = Counter()
    for node in fit.nodes:
        if node.reasons and node.node in tried:
            first, *others = [each for each in node.reasons if each.plugin is node.reasons[0].plugin]
            if isinstance(first, r.Insufficient):
                names = (each.resource for each in (first, *others))
                counts.update("Too many pods" if name == "pods" else f"Insufficient {name}" for name in names)
                continue
            given = [first]
            if isinstance(first, r.VolumeElsewhere):
                given += [each for each in others if not isinstance(each, r.VolumeElsewhere)][:1]
            counts.update(SAME_WORDS.get(type(each), type(each)) for each in given)
    return counts


def nodes_tried(overlay, pod):
    """The scheduler skips nodes that a pod's matchFields rule out, and up to 1.31 those whose name a PV rules out."""
    names = set(overlay.nodes)
    required = pod.spec.affinity.node_affinity.required
    if required and all(term.match_fields for term in required.node_selector_terms):
        names &= {name for term in required.node_selector_terms for name in term.match_fields[0].values}
    for claim in filter(None, map(overlay.claims.get, pod.claim_keys())):
        pv = overlay.store.pvs.get(claim.spec.volume_name)
        if programs.MINOR <= 31 and pv and pv.spec.node_affinity:
            (term,) = pv.spec.node_affinity.required.node_selector_terms
            if term.match_expressions[0].key == HOST:
                names &= set(term.match_expressions[0].values)
    # A nominated node is tried first, unless no node is left.
    return names and names | {pod.status.nominated_node_name}


def compare(lab, seeds, nodes, waiting):
    """Fails if any cluster has a disagreement. Returns the pairs that fit, and the others by first reason."""
    seen, disagreements = Counter(), []
    for seed in seeds:
        lab.create(RandomCluster(seed, nodes, waiting).items)
        overlay = overlay_of(lab)
        for key, verdict in ask_scheduler(lab).items():
            pod = overlay.store.pods[key]
            fit = fit_pod(overlay, pod)
            assert None not in {each.fits for each in fit.nodes}
            tried = nodes_tried(overlay, pod)
            rejected = not tried or any(isinstance(each, r.ClaimUnusable) for each in fit.nodes[0].reasons)
            ours = Counter() if rejected else our_counts(fit, tried)
            if (set(fit.fitting), ours, rejected) != (verdict.fitting, their_counts(verdict), bool(verdict.rejection)):
                said = {each.node: list(map(describe, each.reasons)) for each in fit.nodes}
                disagreements.append(f"seed {seed}, {key}: {verdict}\nours: {fit.fitting} {ours}\n{said}")
            seen.update(type(each.reasons[0]) if each.reasons else "fits" for each in fit.nodes)
        clear(lab)
    assert not disagreements, f"{len(disagreements)} pods differ:\n" + "\n\n".join(disagreements[:10])
    return seen


def test_the_same_nodes_fit_and_the_same_filters_fail_first(empty):
    seen = compare(empty, [1], nodes=20, waiting=110)
    assert seen.total() >= 2_000
    assert seen["fits"] > 200
    assert len(seen) >= 16


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_a_hundred_thousand_pairs_agree(empty):
    seen = compare(empty, range(100, 120), nodes=42, waiting=120)
    assert seen.total() >= 100_000
    assert seen["fits"] > 10_000
    assert min(seen[reason] for reason in (*WORDS, *SAME_WORDS, r.Insufficient, r.ClaimUnusable)) >= 20


def test_preemption_takes_the_same_pods_from_the_same_node(empty):
    def pod(name, node, cpu, priority, **more):
        return o.pod(name, node, "shop", cpu=cpu, spec={"priorityClassName": priority}, **more)

    empty.apply(priority_class("middle", 10))
    empty.create(
        [o.node(name, cpu="4") for name in "abcd"],
        o.pdb("guarded", "shop", selector={"app": "guarded"}, min_available=1, allowed=0),
        pod("a1", "a", "4", "low", labels={"app": "guarded"}),
        pod("b1", "b", "4", "middle"),
        [pod("c1", "c", "2", "middle"), pod("c2", "c", "1", "low"), pod("c3", "c", "1", "low")],
        pod("d1", "d", "4", "high"),
        pod("urgent", None, "2", "high", phase=None),
    )
    overlay = overlay_of(empty)
    ours = preemption(overlay, fit_pod(overlay, overlay.store.pods["shop/urgent"]))
    assert (ours.outcome, ours.node) == (PreemptionOutcome.POSSIBLE, "c")

    def leaving():
        return {each["metadata"]["name"] for each in empty.list("pods") if "deletionTimestamp" in each["metadata"]}

    empty.start_scheduler()
    nominated = wait_for(lambda: empty.get("pods", "urgent", "shop")["status"].get("nominatedNodeName"))
    wait_for(lambda: len(leaving()) >= len(ours.victims))
    assert (nominated, leaving()) == (ours.node, {each.name for each in ours.victims})
    overlay = overlay_of(empty)
    later = preemption(overlay, fit_pod(overlay, overlay.store.pods["shop/urgent"]))
    assert (later.outcome, later.node) == (PreemptionOutcome.UNDER_WAY, "c")
