"""Stand-ins for what runs on nodes: the kubelet with its heartbeat, and the CSI attacher."""

import contextlib
import json
import threading
import time

import urllib3

from tests.lab import objects
from tests.lab.client import ApiError

RENEW_EVERY = 1.5
ATTACHER_MODES = ("attach", "fail-attach", "fail-detach", "hold")
WATCHED = ("nodes", "pods", "persistentvolumes", "persistentvolumeclaims", "volumeattachments", "csidrivers")
# The field of an in-tree source that shows up in the volume's unique name.
IN_TREE_IDS = {
    "awsElasticBlockStore": "volumeID",
    "gcePersistentDisk": "pdName",
    "azureDisk": "diskURI",
    "iscsi": "iqn",
}
# A lost race or a server that is away: the next round sets it right.
PASSING = (ApiError, urllib3.exceptions.HTTPError, OSError)


class StandIns:
    """Heartbeat and kubelet are off for a node until switched on. The attacher serves every VolumeAttachment.

    When a switch returns, no write under its old setting is still on its way.
    """

    def __init__(self, client):
        self._client = client
        self._beating, self._kubelets, self._holding = set(), set(), set()
        self._attacher = {}
        self._seen = {kind: {} for kind in WATCHED}
        self._heartbeat_round, self._round = threading.Lock(), threading.Lock()
        self._changed, self._stopped = threading.Event(), threading.Event()

    def heartbeat(self, node, on=True):
        """Renew the node's Lease, and set Ready back to True whenever it is Unknown."""
        with self._heartbeat_round:
            (self._beating.add if on else self._beating.discard)(node)
            if on:
                self._beat(node)

    def kubelet(self, node, on=True, *, hold_unmount=False):
        """Keep volumesInUse, start pods, finish deleting them. With `hold_unmount` no volume leaves volumesInUse."""
        with self._round:
            (self._kubelets.add if on else self._kubelets.discard)(node)
            (self._holding.add if hold_unmount else self._holding.discard)(node)
        self._changed.set()

    def attacher(self, mode, *, volume=None, node=None, message="rpc error: code = Internal desc = the lab says no"):
        """Set the mode for a PV's name (or inline volume's handle), a node, both, or all. The narrowest one counts."""
        if mode not in ATTACHER_MODES:
            raise ValueError(f"the attacher's mode is one of {ATTACHER_MODES}, not {mode!r}")
        with self._round:
            self._attacher[volume, node] = (mode, message)
        self._changed.set()

    def start(self):
        for kind in WATCHED:
            threading.Thread(target=self._mirror, args=(kind,), daemon=True).start()
        for loop in (self._heartbeat_loop, self._reconcile_loop):
            threading.Thread(target=loop, daemon=True).start()

    def stop(self):
        self._stopped.set()
        self._changed.set()

    def _mirror(self, kind):
        while not self._stopped.is_set():
            with contextlib.suppress(*PASSING, ValueError, LookupError):
                path = self._client.path(kind)
                listed = self._client.request("GET", path)
                seen = self._seen[kind] = {_key(item): item for item in listed["items"]}
                self._changed.set()
                version = listed["metadata"]["resourceVersion"]
                for line in self._client.open("GET", path, watch=1, resourceVersion=version, timeoutSeconds=100):
                    event = json.loads(line)
                    if event["type"] == "DELETED":
                        seen.pop(_key(event["object"]), None)
                    elif event["type"] != "ERROR":
                        seen[_key(event["object"])] = event["object"]
                    self._changed.set()
            self._stopped.wait(0.3)

    def _heartbeat_loop(self):
        while not self._stopped.wait(RENEW_EVERY):
            for name in list(self._beating):
                with self._heartbeat_round, contextlib.suppress(*PASSING, LookupError):
                    if name in self._beating and (None, name) in self._seen["nodes"]:
                        self._beat(name)

    def _beat(self, name):
        renewal = {"spec": {"renewTime": objects.timestamp(micro=True)}}
        try:
            self._client.patch("leases", name, renewal, "kube-node-lease")
        except ApiError as error:
            if error.status != 404:
                raise
            self._client.create(objects.lease(name))
        conditions = self._seen["nodes"].get((None, name), {}).get("status", {}).get("conditions", [])
        if _condition(conditions, "Ready") == "Unknown":
            healthy = [
                each | {"reason": each.get("reason"), "message": None} for each in objects.node_conditions(ago=0)
            ]
            self._client.patch_status("nodes", name, {"conditions": healthy}, type="strategic")

    def _reconcile_loop(self):
        while not self._stopped.is_set():
            self._changed.wait(2)
            self._changed.clear()
            with self._round:
                work = [(self._attach, item) for item in list(self._seen["volumeattachments"].values())]
                work += [(self._run_kubelet, self._seen["nodes"].get((None, name))) for name in self._kubelets]
                for step, item in work:
                    if item:
                        with contextlib.suppress(*PASSING, LookupError):
                            step(item)
            time.sleep(0.05)

    def _attach(self, attachment):
        metadata, spec, status = attachment["metadata"], attachment["spec"], attachment.get("status", {})
        inline = spec["source"].get("inlineVolumeSpec", {}).get("csi", {})
        volume, node = spec["source"].get("persistentVolumeName") or inline.get("volumeHandle"), spec["nodeName"]
        keys = [(volume, node), (volume, None), (None, node), (None, None)]
        mode, message = next((self._attacher[key] for key in keys if key in self._attacher), ("attach", None))
        failure = {"message": message, "time": objects.timestamp()}
        if "deletionTimestamp" in metadata:
            if mode == "fail-detach":
                if status.get("detachError", {}).get("message") != message:
                    self._write("volumeattachments", attachment, status={"detachError": failure})
            elif mode != "hold":
                self._write("volumeattachments", attachment, finalizers=None)
        elif not metadata.get("finalizers"):
            self._write("volumeattachments", attachment, finalizers=[objects.ATTACHER_FINALIZER])
        elif not status.get("attached"):
            if mode == "fail-attach":
                if status.get("attachError", {}).get("message") != message:
                    self._write("volumeattachments", attachment, status={"attachError": failure})
            elif mode != "hold":
                self._write("volumeattachments", attachment, status={"attached": True, "attachError": None})

    def _run_kubelet(self, node):
        name = node["metadata"]["name"]
        attached = {volume["name"] for volume in node["status"].get("volumesAttached", [])}
        listed = set(node["status"].get("volumesInUse", []))
        in_use = set(listed) if name in self._holding else set()
        startable = []
        for pod in [pod for pod in list(self._seen["pods"].values()) if pod["spec"].get("nodeName") == name]:
            metadata = pod["metadata"]
            if "deletionTimestamp" in metadata:
                if metadata.get("deletionGracePeriodSeconds"):
                    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
                    path = self._client.path("pods", metadata["name"], metadata["namespace"])
                    self._client.request("DELETE", path, options)
            elif pod["status"].get("phase") not in ("Succeeded", "Failed"):
                needed = set(self._volumes_of(pod, attached))
                in_use |= needed - {None}
                startable.append((pod, needed <= attached))
        if in_use != listed:
            self._write("nodes", node, status={"volumesInUse": sorted(in_use) or None})
        for pod, mounted in startable:
            self._run_pod(pod, mounted)

    def _run_pod(self, pod, mounted):
        status = pod["status"]
        containers = status.get("containerStatuses", [])
        creating = all(each["state"].get("waiting", {}).get("reason") == "ContainerCreating" for each in containers)
        if status.get("phase") == "Pending" and creating:
            if mounted or not containers:
                self._write("pods", pod, status=objects.pod_status(pod["spec"], "Running" if mounted else "Pending"))
        elif containers and all(each["ready"] for each in containers):
            # The node controller marks the pods of a silent node as not ready, and the kubelet takes that back.
            conditions = status.get("conditions", [])
            if _condition(conditions, "Ready") == "False" and not pod["spec"].get("readinessGates"):
                conditions = [each | {"status": "True"} if each["type"] == "Ready" else each for each in conditions]
                self._write("pods", pod, status={"conditions": conditions})

    def _volumes_of(self, pod, attached):
        """The unique name of each volume that must be attached first, or None while it cannot be told."""
        for source in pod["spec"].get("volumes", []):
            claim_name = source.get("persistentVolumeClaim", {}).get("claimName")
            if "ephemeral" in source:
                claim_name = f"{pod['metadata']['name']}-{source['name']}"
            if claim_name:
                claim = self._seen["persistentvolumeclaims"].get((pod["metadata"]["namespace"], claim_name))
                volume = claim and self._seen["persistentvolumes"].get((None, claim["spec"].get("volumeName")))
                if not volume:
                    yield None
                    continue
                source = volume["spec"]
                if csi := source.get("csi"):
                    driver = self._seen["csidrivers"].get((None, csi["driver"]))
                    if not driver or driver["spec"]["attachRequired"]:
                        yield objects.unique_name(csi["volumeHandle"], csi["driver"])
            ids = [source[kind][field] for kind, field in IN_TREE_IDS.items() if kind in source]
            for identifier in ids + source.get("fc", {}).get("targetWWNs", [])[:1]:
                yield next((name for name in attached if identifier.rsplit("/", 1)[-1] in name), None)

    def _write(self, kind, item, status=None, **metadata):
        """Patch the version that was seen, so that a test's own write is never overwritten."""
        seen = item["metadata"]
        patch = {"metadata": {"resourceVersion": seen["resourceVersion"], **metadata}}
        patch |= {"status": status} if status else {}
        self._client.patch(kind, seen["name"], patch, seen.get("namespace"), subresource=status and "status")


def _key(item):
    return item["metadata"].get("namespace"), item["metadata"]["name"]


def _condition(conditions, kind):
    return next((each["status"] for each in conditions if each["type"] == kind), None)
