"""Small clusters with a manager, for tests that need no server."""

from inspector.analysis.managers.life import life_of
from tests.audit.harness import DAY, World, owner
from tests.lab import managers as m
from tests.lab import objects as o

HOUR = 3600
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
EMPTY_DIR = {"name": "tmp", "emptyDir": {}}


def live(node):
    name = node["metadata"]["name"]
    return [node, o.lease(name), o.csinode(name, owner=node)]


def pod(name, node="a", namespace="default", *, kind="ReplicaSet", cpu="100m", age=DAY, **more):
    controller = kind and owner(kind, name)
    return o.pod(name, node, namespace, owner=controller, labels={"app": name}, cpu=cpu, age=age, **more)


def budget(name, app=None, namespace="default", *, allowed=0, **terms):
    return o.pdb(name, namespace, selector={"app": app or name}, allowed=allowed, **(terms or {"min_available": 1}))


def karpenter(*items, node=None, claim=None, pool=None, **more):
    """Node a, which the test is about, and node b with room. `node` and `claim` are options for those of a."""
    nodes = [live(m.karpenter_node("a", **node or {})), live(m.karpenter_node("b"))]
    claims = [m.node_claim("a", **claim or {}), m.node_claim("b")]
    return World(nodes, claims, pool or m.node_pool(), *items, **more)


def autoscaled(*items, node=None, groups=None, form="yaml", **more):
    """Nodes a and b in the group "workers"."""
    labels = {"eks.amazonaws.com/nodegroup": "workers"}
    nodes = [live(o.node("a", labels=labels, age=DAY, **node or {})), live(o.node("b", labels=labels, age=DAY))]
    return World(nodes, m.autoscaler_status(*groups or [m.group("workers", 2)], form=form), *items, **more)


def cordoned(ago, *, taints=(), **more):
    """Options for a node that was cordoned that long ago."""
    taint = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": o.timestamp(ago)}
    return {"spec": {"unschedulable": True, "taints": [taint, *map(o.taint, taints)]}, "age": 30 * DAY, **more}


def deleting(ago):
    """Options for a node that Karpenter has been deleting for that long."""
    return {"metadata": {"deletionTimestamp": o.timestamp(ago)}, "taints": ["karpenter.sh/disrupted:NoSchedule"]}


def life(world, name="a"):
    return life_of(world.store, name, world.now, try_places=True)


def verdict(world, name="a"):
    """The state, and each obstacle as its kind and the object to change."""
    departure = life(world, name).departure
    return str(departure.state), sorted(f"{each.kind} {each.object}" for each in departure.obstacles)
