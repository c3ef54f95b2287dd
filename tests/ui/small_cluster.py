"""A small cluster that never changes, with nodes named as the big clouds name them."""

import json

from inspector.queries.opening import open_session
from inspector.queries.options import Options
from tests.lab import objects

NAMES = {
    "eks": [f"ip-10-42-{n // 4}-{100 + n}.eu-west-1.compute.internal" for n in range(12)],
    "gke": [f"gke-production-europe-{pool}-pool-1a2b3c4d-x{n}zq" for pool in ("general", "memory") for n in range(6)],
    "aks": [f"aks-{pool}-31415926-vmss00000{n}" for pool in ("userpool01", "userpool02") for n in range(6)],
}


def cluster(names):
    """The first node is down, and holds a volume that a pod on the second waits for."""
    down, waiting, *_ = names
    found = [objects.node(name, ready="Unknown" if name == down else True, zone="zone-a", cpu="4") for name in names]
    found += [objects.pod(f"agent-{n}", name, "kube-system", cpu="100m") for n, name in enumerate(names)]
    found += [objects.pod("db-0", down, "shop", cpu="2", claims=["data"]), objects.pod("web", down, "shop", cpu="1")]
    found += [objects.pod("db-1", waiting, "shop", claims=["data"], phase="Pending", waiting="ContainerCreating")]
    found += [objects.csidriver(), objects.pv("disk", claim="shop/data"), objects.pvc("data", "shop", volume="disk")]
    return [*found, objects.attachment("disk", down)]


def session_of(folder, found):
    path = folder / "cluster.json"
    path.write_text(json.dumps(objects.as_list(found)))
    return open_session(Options(paths=(str(path),)), follow=True)
