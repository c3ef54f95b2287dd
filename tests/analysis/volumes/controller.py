"""Holds our desired state against the real attach/detach controller's."""

from collections import Counter

from inspector.analysis.volumes.states import VolumeState, volumes_on
from inspector.model.backing import attachment_name
from tests.analysis.scenes import listed_from, store_of
from tests.lab import objects, programs, wait_for

IN_MOTION = (VolumeState.ATTACHING, VolumeState.DETACHING, VolumeState.UNKNOWN)
ALWAYS_MIGRATED = ("aws-ebs", "azure-disk", "azure-file", "cinder", "gce-pd", "vsphere-volume")


def migrated(*plugins):
    return {"storage.alpha.kubernetes.io/migrated-plugins": ",".join(f"kubernetes.io/{each}" for each in plugins)}


def csinodes_for_migration(nodes):
    """Through 1.30 the controller translates a volume only where the CSINode names its plugin, as a kubelet's does."""
    return [objects.csinode(node, {}, annotations=migrated(*ALWAYS_MIGRATED)) for node in nodes if programs.MINOR < 31]


def read_rows(lab):
    store = store_of(listed_from(lab))
    return [row for node in sorted(store.node_names()) for row in volumes_on(store, node)]


def plugin(backing):
    return f"kubernetes.io/csi:{backing.driver}" if backing.driver else f"kubernetes.io/{backing.type}"


def agreed_rows(lab):
    """Our rows, once nothing is in motion and they agree with the controller's count and VolumeAttachments."""

    def agree():
        rows = read_rows(lab)
        assert not [(row.facts.node, row.facts.id, row.state) for row in rows if row.state in IN_MOTION]
        desired = [row for row in rows if row.facts.desired]
        assert dict(Counter(plugin(row.facts.backing) for row in desired)) == lab.volume_counts()
        expected = {
            attachment_name(row.facts.backing, row.facts.node)
            for row in desired
            if row.facts.backing.driver and row.state is not VolumeState.BLOCKED
        }
        lingering = {row.facts.attachment.name for row in rows if row.facts.attachment and not row.facts.desired}
        assert {each["metadata"]["name"] for each in lab.list("volumeattachments")} == expected | lingering
        return [rows]

    return wait_for(agree, "our desired state to equal the controller's")[0]
