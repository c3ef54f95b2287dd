"""`make lab`: a small cluster to try things on, until Ctrl-C."""

import contextlib
import signal
import sys

from tests.lab import Lab, objects, programs, wait_for


def populate(lab):
    """Three live nodes, a failing attach, and a dead node that keeps a volume from its next pod."""
    lab.create(objects.namespace("shop"), objects.csidriver())
    for number, zone in enumerate("abcb", start=1):
        node = f"worker-{number}"
        lab.add_node(node, zone=zone)
        lab.create(objects.csinode(node))
    # None on the node that dies: pinned to it, a Deployment would replace its evicted pods there without end.
    for number in (1, 2, 3):
        lab.create(objects.workload("Deployment", f"web-{number}", "shop", replicas=number, node=f"worker-{number}"))
    lab.create(objects.bound_volume(name, "shop") for name in ("orders", "search", "db"))
    lab.standins.attacher("fail-attach", volume="search")
    for name, node in (("orders", "worker-1"), ("search", "worker-2"), ("db", "worker-4")):
        lab.create(objects.pod(f"{name}-0", node, "shop", claims=[name], cpu="500m", memory="2Gi", phase=None))
    wait_for(lambda: lab.get("pods", "db-0", "shop")["status"]["phase"] == "Running")
    lab.kill_node("worker-4", wait=False)
    lab.delete("pods", "db-0", "shop")
    lab.create(objects.pod("db-1", "worker-3", "shop", claims=["db"], cpu="500m", memory="2Gi", phase=None))


if __name__ == "__main__":
    try:
        with contextlib.suppress(KeyboardInterrupt), Lab() as lab:
            populate(lab)
            lab.announce()
            signal.pause()
    except programs.Unavailable as error:
        sys.exit(str(error))
