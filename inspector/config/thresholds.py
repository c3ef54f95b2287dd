"""Grace periods and limits of the audit's rules. Times are in seconds."""

from typing import Annotated

import msgspec

Seconds = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
Percent = Annotated[int, msgspec.Meta(ge=1, le=100)]


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The table `[thresholds]` of the configuration file."""

    # An error that is reported and retried, or a volume that a running pod holds on another node.
    error_seconds: Seconds = 20
    # An attach, detach or unmount that reports nothing.
    volume_seconds: Seconds = 120
    # A new node's way to Ready, with its Lease, its drivers and without its startup taints.
    node_start_seconds: Seconds = 300
    pod_start_seconds: Seconds = 300
    # After a pod's deletion deadline, or after its node is Ready again.
    pod_settle_seconds: Seconds = 60
    # A node's deletion, or its removal by an autoscaler.
    node_removal_seconds: Seconds = 900
    # A cordon that nothing marks as in use, and one for a reboot or an update by kured or OpenShift.
    cordon_seconds: Seconds = 6 * 3600
    reboot_seconds: Seconds = 3600
    clock_skew_seconds: Annotated[int, msgspec.Meta(ge=10, le=10**9)] = 30
    # Of a driver's attach limit.
    attach_limit_percent: Percent = 90
    # Of the bytes or inodes of a volume, or of a node's filesystem.
    disk_full_percent: Percent = 85
    # One step of a volume's expansion.
    expansion_seconds: Seconds = 600
    # A DRA driver's way to a whole pool, after it or its kubelet has started.
    dra_settle_seconds: Seconds = 60
    # Before a certificate authority expires.
    ca_expiry_seconds: Seconds = 30 * 86400
