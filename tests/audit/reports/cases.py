"""Public reports, reconstructed with invented names from excerpts of their threads.

Each docstring is the model-labelled right answer, written before the case was first run. `says` and `never` are
regular expressions that the command's output must and must not match.
"""

from dataclasses import dataclass

from tests.audit.reports.scene import APPS, DAY, NETWORK, RUNC, SANDBOX, Scene, ended
from tests.lab import objects as o


@dataclass
class Case:
    build: object
    link: str
    command: str
    says: tuple
    never: tuple


CASES = {}


def case(thread, command, *says, never=()):
    def register(build):
        CASES[build.__name__] = Case(build, f"https://github.com/{thread}", command, says, never)
        return build

    return register


# What came before a fault


@case(
    "flatcar/Flatcar/issues/847",
    "explain node/n1",
    "TaskHung",
    "check its disks",
    "[Rr]eboot",
)
def hung_disk():
    """Disk I/O hung in the kernel just before n1 went silent. Reboot, then change the kernel. It is not the network."""
    s = Scene()
    s.event("n1", "TaskHung", "INFO: task jbd2/sda9-8:544 blocked for more than 122 seconds.", ago=700)
    s.event("n1", "TaskHung", "INFO: task systemd-journal:748 blocked for more than 122 seconds.", ago=699)
    s.silence("n1", 560)
    return s


@case(
    "kubernetes/kubernetes/issues/125579",
    "explain pod/train -n shop",
    "reboot",
    "device plugin",
    "Create pod shop/train again",
)
def devices_after_reboot():
    """After n1's reboot the pod was admitted before the device plugin was back. Recreate it. The GPU is not broken."""
    s = Scene()
    s.agents("nvidia-device-plugin", ["n1"], host=False)
    s.patch("DaemonSet", "nvidia-device-plugin", spec={"template": {"spec": {"nodeSelector": {"gpu": "yes"}}}})
    gpu = {"nvidia.com/gpu": "1"}
    s.patch("Node", "n1", metadata={"labels": {"gpu": "yes"}}, status={"capacity": gpu, "allocatable": gpu})
    s.event("n1", "Rebooted", "Node n1 has been rebooted, boot id: 5f0c", ago=610)
    s.condition("n1", "Ready", True, "KubeletReady", ago=600)
    why = "Allocate failed due to no healthy devices present; cannot allocate unhealthy devices nvidia.com/gpu"
    message = f"Pod was rejected: {why}, which is unexpected"
    s.failed("train", "n1", "train", "UnexpectedAdmissionError", message, owner=None, limits=gpu)
    return s


@case("scality/metalk8s/issues/2937", "audit", "certificate", "year|365")
def certificates_after_a_year():
    """The nodes went silent 365 days after they joined: their kubelets' certificates expired. Renew; do not fence."""
    s = Scene(6)
    for i in range(4):
        s.node(f"n{i}", i, age=365 * DAY + 900 + 60 * i)
        s.silence(f"n{i}", 850 + 60 * i)
    return s


@case("cilium/cilium/issues/18323", "explain node/n1", r"cilium.*(before|then)|(after|before).*cilium", "[Rr]oll")
def silent_after_agent_rollout():
    """n1 and n2 went silent a minute after their cilium pods were replaced. Stop or undo that rollout."""
    s = Scene(6)
    s.agents("cilium")
    s.agents("cilium", ["n1", "n2"], age=700, revision="9c1b")
    s.silence("n1", 620)
    s.silence("n2", 610)
    return s


# Faults that come and go


@case("kubernetes/kubernetes/issues/51919", "explain node/n1", r"\b7 times", "runtime")
def flapping_runtime():
    """n1 is Ready now but went NotReady 7 times, as its runtime times out stopping sandboxes. Restart the runtime."""
    s = Scene()
    s.condition("n1", "Ready", True, "KubeletReady", ago=100)
    s.event("n1", "NodeNotReady", "Node n1 status is now: NodeNotReady", type="Normal", count=7, ago=160)
    s.event("n1", "NodeReady", "Node n1 status is now: NodeReady", type="Normal", count=7, ago=100)
    s.event("n1", "ContainerGCFailed", "rpc error: code = DeadlineExceeded desc = context deadline exceeded", count=9)
    return s


@case(
    "kubernetes/kubernetes/issues/99370", "audit", r"kubelet.*(start|restart).*\b6\b|\b6\b.*kubelet", "journalctl|log"
)
def kubelet_restarts():
    """n1's kubelet started 6 times without a reboot: it crashes. Read its log."""
    s = Scene()
    for i in range(6):
        s.event("n1", "Starting", "Starting kubelet.", type="Normal", ago=120 + 400 * i)
    return s


@case("kubernetes/kubernetes/issues/79779", "explain node/n1", "[Tt]wo (machines|kubelets)", "name")
def two_machines_one_name():
    """Two boot IDs alternate every few seconds: two machines share the name n1. Rename one. It is not rebooting."""
    s = Scene()
    for boot, ago in (("0d5e6c1a-7b52-4c1e-9d55-1f0a6f2f3b11", 4), ("b3a91f07-22c4-4f7d-8a60-6c9e1d4a5e22", 9)):
        s.event("n1", "Rebooted", f"Node n1 has been rebooted, boot id: {boot}", count=140, ago=ago)
    return s


@case("containerd/containerd/issues/7276", "explain node/n1", "SystemdCgroup", never=("leave the DaemonSet",))
def sandboxes_keep_changing():
    """All pods of n1 restart with SandboxChanged: the cgroup drivers differ. Set SystemdCgroup = true."""
    s = Scene()
    for app in (*APPS, "kube-proxy"):
        pod = s.crash(f"{app}-n1", "Completed" if app == "web" else "Error", 0 if app == "web" else 137)
        s.event(pod, "SandboxChanged", "Pod sandbox changed, it will be killed and re-created.", type="Normal", count=9)
    return s


# The node or the workload


@case("k0sproject/k0s/issues/5623", "audit", r"n1", "network", "kube-router")
def routes_flushed():
    """Unrelated pods time out on n1 only: its pod network is broken. Restart kube-router there; leave the workloads."""
    s = Scene()
    s.agents("kube-router")
    for i, app in enumerate(APPS):
        url = f"http://10.244.1.{5 + i}:8080/healthz"
        why = f'Get "{url}": context deadline exceeded (Client.Timeout exceeded while awaiting headers)'
        s.event(s.unready(f"{app}-n1"), "Unhealthy", f"Readiness probe failed: {why}", count=140)
    return s


@case(
    "hail-is/hail/issues/8165", "explain pod/notebook-new-n1 -n shop", "3500m", "Mi", never=("[Cc]ordon (the node|n1)",)
)
def memory_limit_in_millibytes():
    """The memory limit 3500m is 3.5 bytes. Write 3500Mi. The node is fine, so do not cordon it."""
    s = Scene()
    why = (
        'failed to start sandbox container for pod "notebook": Error response from daemon: OCI runtime create failed: '
        'container_linux.go:345: starting container process caused "process_linux.go:303: getting the final '
        'child\'s pid from pipe caused \\"read init-p: connection reset by peer\\"": unknown'
    )
    s.stuck("n1", SANDBOX + why, apps=["notebook"], memory="3500m", limits={"memory": "3500m"})
    return s


@case("kubernetes/node-problem-detector/issues/797", "audit", "node-problem-detector", "arm64", "image")
def agent_on_the_wrong_architecture():
    """The agent crashes on all arm64 nodes and no others. Use an image built for arm64. Do not replace the nodes."""
    s = Scene(10)
    s.agents("node-problem-detector", host=False)
    for i, name in enumerate(s.names):
        arch = "arm64" if i < 4 else "amd64"
        labels = {"kubernetes.io/arch": arch}
        s.patch("Node", name, metadata={"labels": labels}, status={"nodeInfo": {"architecture": arch}})
        if i < 4:
            s.crash(f"node-problem-detector-{name}")
    return s


@case("kubernetes/kubernetes/issues/114637", "audit", "big", "nodeName", never=("[Cc]ordon (the node|n1)",))
def node_name_in_a_deployment():
    """Deployment big sets nodeName, so its pods skip the scheduler and are rejected without end. Remove nodeName."""
    s = Scene()
    s.add(o.workload("Deployment", "big", "shop", replicas=5, node="n1"))
    s.pod("big", "n1", memory="10G")
    why = "Node didn't have enough resource: memory, requested: 10000000000, used: 10000000000, capacity: 16106127360"
    for i in range(30):
        s.failed("big", "n1", f"big-{i}", "OutOfmemory", f"Pod was rejected: {why}", ago=5 + 4 * i, memory="10G")
    return s


# Agents


@case(
    "kubernetes/kubernetes/issues/104303",
    "explain node/n1",
    "kube-proxy",
    "only|other nodes",
    "logs",
    never=("rollout undo",),
)
def kube_proxy_on_one_node():
    """kube-proxy crashes on n1 only, so the node is at fault. Read its log. Do not roll the DaemonSet back."""
    s = Scene()
    s.crash("kube-proxy-n1")
    return s


@case("projectcalico/calico/issues/3541", "explain node/n1", "calico-node", "BGP", "IP_AUTODETECTION_METHOD|autodetect")
def calico_on_the_wrong_interface():
    """calico-node on n1 has no BGP peers, as it chose the wrong interface. Set IP_AUTODETECTION_METHOD."""
    s = Scene()
    s.agents("calico-node")
    why = (
        "(combined from similar events): Readiness probe failed: 2020-05-12 05:43:43.500 [INFO][5161] confd/health.go "
        "177: Number of node(s) with BGP peering established = 0\ncalico/node is not ready: BIRD is not ready: "
        "BGP not established with 192.0.2.10,192.0.2.12"
    )
    s.event(s.unready("calico-node-n1"), "Unhealthy", why, count=134)
    return s


@case(
    "k8snetworkplumbingwg/multus-cni/issues/1416",
    "explain node/n1",
    "multus",
    "50 ?Mi",
    "[Rr]aise",
    never=("ran out of memory", "leave the DaemonSet"),
)
def multus_over_its_limit():
    """multus is OOM-killed at its own limit of 50Mi, so n1 starts no pods. Raise the limit. n1 has memory to spare."""
    s = Scene()
    s.agents("kube-multus-ds", memory="50Mi", limits={"memory": "50Mi"})
    s.crash("kube-multus-ds-n1", "OOMKilled", 137)
    why = 'CmdAdd (shim): failed to send CNI request: Post "http://dummy/cni": EOF'
    s.stuck("n1", NETWORK + f'plugin type="multus-shim" name="multus-cni-network" failed (add): {why}')
    return s


@case(
    "Azure/secrets-store-csi-driver-provider-azure/issues/120", "explain pod/api-new-n1 -n shop", "tolerat", "dedicated"
)
def inline_driver_lacks_a_toleration():
    """The driver's DaemonSet does not tolerate n1's taint `dedicated`. Add the toleration. Waiting will not help."""
    s = Scene(apps=())
    driver = "secrets-store.csi.k8s.io"
    others = ["n0", "n2", "n3"]
    s.agents("csi-secrets-store", others, tolerant=False, host=False)
    s.add(o.csidriver(driver, attach_required=False), [o.csinode(name, {driver: None}) for name in others])
    s.taint("n1", "dedicated=apps:NoSchedule")
    why = (
        'MountVolume.SetUp failed for volume "secrets" : kubernetes.io/csi: mounter.SetUpAt failed to get CSI client: '
        f"driver name {driver} not found in the list of registered CSI drivers"
    )
    spec = {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}
    s.stuck("n1", why, "FailedMount", ["api"], volumes=[{"name": "secrets", "csi": {"driver": driver}}], spec=spec)
    return s


@case("kubernetes/kubernetes/issues/74340", "audit", "kube-controller-manager", "kube-scheduler", "etcd")
def leaders_keep_restarting():
    """The scheduler and the controller manager keep restarting together: they lose their leases. Look at etcd."""
    s = Scene(5)
    for node in s.names[:3]:
        s.patch("Node", node, metadata={"labels": {"node-role.kubernetes.io/control-plane": ""}})
        for part in ("kube-apiserver", "kube-controller-manager", "kube-scheduler"):
            more = {"owner": s.items["Node", node], "labels": {"component": part, "tier": "control-plane"}}
            more |= {"annotations": {"kubernetes.io/config.mirror": "1"}, "spec": {"hostNetwork": True}}
            status = s.pod(part, node, namespace="kube-system", **more)["status"]["containerStatuses"][0]
            if part != "kube-apiserver":
                ago = 200 + 500 * int(node[1])
                running = {"running": {"startedAt": o.timestamp(ago - 5)}}
                status |= {"restartCount": 250, "lastState": ended(code=255, ago=ago), "state": running}
    return s


# Error messages


@case(
    "projectcalico/calico/issues/5712",
    "explain pod/web-n1 -n shop",
    "token|credential",
    "calico-node",
    never=("--force",),
)
def teardown_unauthorized():
    """Calico's token on n1 has expired, so the sandbox cannot be torn down. Restart calico-node; do not force."""
    s = Scene()
    s.agents("calico-node")
    pod = s.pod("web", "n1", metadata={"deletionTimestamp": o.timestamp(900), "deletionGracePeriodSeconds": 30})
    why = (
        'error killing pod: failed to "KillPodSandbox" for "a431db4f" with KillPodSandboxError: "rpc error: code = '
        'Unknown desc = failed to destroy network for sandbox \\"aad27fa5\\": plugin type=\\"calico\\" failed '
        '(delete): error getting ClusterInformation: connection is unauthorized: Unauthorized"'
    )
    s.event(pod, "FailedKillPod", why, count=25, first=900)
    return s


@case(
    "awslabs/amazon-eks-ami/issues/1597",
    "audit",
    "(pause|sandbox) image",
    "garbage|collect",
    "Do not add imagePullSecrets",
)
def pause_image_collected():
    """The pause image was garbage-collected on n1. Pull it again or replace the node. Pull secrets do not help."""
    s = Scene()
    image = '"registry.example/eks/pause:3.5"'
    why = (
        f"failed to get sandbox image {image}: failed to pull image {image}: failed to pull and unpack image {image}: "
        f"failed to resolve reference {image}: pull access denied, repository does not exist or may require "
        "authorization: authorization failed: no basic auth credentials"
    )
    s.stuck("n1", SANDBOX + why)
    return s


@case("containernetworking/plugins/pull/1225", "explain node/n1", "IPv6")
def bridge_without_ipv6():
    """IPv6 is disabled on n1 since its reboot, so the bridge gets no address. Enable IPv6."""
    s = Scene()
    s.event("n1", "Rebooted", "Node n1 has been rebooted, boot id: 5f0c", ago=1600)
    why = 'failed to set bridge addr: could not add IP address to "cni0": permission denied'
    s.stuck("n1", NETWORK + f'plugin type="bridge" failed (add): {why}')
    return s


@case(
    "deckhouse/deckhouse/pull/1793", "explain node/n1", "bridge", "[Dd]elete|[Rr]eboot", "(old|earlier|previous|former)"
)
def bridge_from_an_earlier_life():
    """n1 rejoined with a new pod CIDR and kept its old bridge. Delete cni0 or reboot."""
    s = Scene()
    why = 'failed to set bridge addr: "cni0" already has an IP address different from 10.244.1.1/24'
    s.stuck("n1", NETWORK + f'plugin type="flannel" failed (add): failed to delegate add: {why}')
    return s


@case("longhorn/longhorn/issues/1799", "explain pod/wiki-new-n1 -n shop", "nfs-common|nfs-utils", "node")
def no_nfs_client():
    """n1 has no NFS client. Install nfs-common on the node, not in the container."""
    s = Scene()
    s.add(o.bound_volume("share", "shop", modes=["ReadWriteMany"], source={"nfs": {"server": "nfs", "path": "/x"}}))
    why = (
        'MountVolume.SetUp failed for volume "share" : mount failed: exit status 32\nMounting command: mount\n'
        "Output: mount: /var/lib/kubelet/pods/ee57/volumes/kubernetes.io~nfs/share: bad option; for several "
        "filesystems (e.g. nfs, cifs) you might need a /sbin/mount.<type> helper program."
    )
    s.stuck("n1", why, "FailedMount", ["wiki"], claims=["share"])
    return s


@case("NVIDIA/k8s-device-plugin/issues/231", "audit", "GPU is lost", "[Rr]eboot", "[Cc]ordon")
def gpu_lost():
    """n1 has lost a GPU, and every GPU pod is rejected. Cordon and reboot. Restarting the plugin is futile."""
    s = Scene()
    why = (
        "Pod Allocate failed due to device plugin GetPreferredAllocation rpc failed with err: rpc error: code = "
        "Unknown desc = Unable to retrieve list of available devices: error creating nvml.Device 3: nvml: GPU is "
        "lost, which is unexpected"
    )
    for i in range(20):
        s.failed("infer", "n1", f"infer-{i}", "UnexpectedAdmissionError", why, ago=10 + 9 * i)
    return s


# Peers, and many nodes at once


@case(
    "harvester/harvester/issues/1361",
    "explain node/n1",
    "n1-renamed",
    "new name",
    never=("--node-ip", "restart the kubelet"),
)
def renamed_machine():
    """n1's machine came back as n1-renamed. Restore the name or delete the old Node. Do not power the machine off."""
    s = Scene()
    s.silence("n1", 1500)
    s.node("n1-renamed", 1, age=1300)
    s.patch("Node", "n1-renamed", spec={"podCIDR": "10.244.9.0/24"})
    s.agents("kube-proxy", ["n1-renamed"], age=1300)
    return s


@case("awslabs/amazon-eks-ami/issues/1219", "audit", "5.10.167", "bpf_jit_limit")
def seccomp_leak_in_one_kernel():
    """Only nodes with kernel 5.10.167 fail, as they leak BPF JIT memory. Raise bpf_jit_limit; change the image."""
    s = Scene(12)
    why = "unable to init seccomp: error loading seccomp filter into kernel: error loading seccomp filter: errno 524"
    for name in s.names[:5]:
        s.patch("Node", name, status={"nodeInfo": {"kernelVersion": "5.10.167-147.601.amzn2.x86_64"}})
        s.stuck(name, f"{SANDBOX}{RUNC}{why}: unknown")
    return s


@case("kubernetes/kops/issues/4918", "audit", "route table is full")
def route_table_full():
    """The route table is full, so new nodes get no route. Raise the quota. Replacing the nodes will not help."""
    s = Scene(8)
    for i in (5, 6, 7):
        name = f"n{i}"
        s.node(name, i, age=1800)
        s.condition(
            name, "NetworkUnavailable", True, "NoRouteCreated", "RouteController failed to create a route", 1790
        )
        s.taint(name, "node.kubernetes.io/network-unavailable:NoSchedule")
        why = (
            f"Could not create route 5c1f 10.244.{i}.0/24 for node {name} after 312ms: error creating route "
            f"(10.244.{i}.0/24): RouteLimitExceeded: The maximum number of routes has been reached."
        )
        s.event(name, "FailedToCreateRoute", why, count=170)
    return s


# Pressure


@case("SREGym/SREGym/issues/537", "explain node/n1", "loki-0", "hostPath|local volume|host path|outside")
def disk_filled_by_a_local_volume():
    """The evicted pods used kilobytes. loki-0's local volume shares the root disk: look there, not at the victims."""
    s = Scene()
    s.condition("n1", "DiskPressure", True, "KubeletHasDiskPressure", "kubelet has disk pressure", 900)
    s.taint("n1", "node.kubernetes.io/disk-pressure:NoSchedule")
    s.event("n1", "EvictionThresholdMet", "Attempting to reclaim ephemeral-storage", count=40)
    s.add(
        o.bound_volume("storage-loki-0", "shop", size="10Gi", source={"local": {"path": "/var/openebs/local/pvc-0b"}})
    )
    s.pod("loki", "n1", "loki-0", claims=["storage-loki-0"], owner=o.workload("StatefulSet", "loki", "shop"))
    for i, app in enumerate(APPS):
        why = (
            "The node was low on resource: ephemeral-storage. Threshold quantity: 10119046963, available: 9501836Ki. "
            f"Container app was using {68 + i}Ki, request is 0, has larger consumption of ephemeral-storage. "
        )
        s.failed(app, "n1", f"{app}-n1", "Evicted", why, ago=300 + 60 * i)
    return s


@case("datazip-inc/olake-helm/pull/176", "explain node/n1", "PIDs|process IDs", "podPidsLimit|zombie|leak")
def zombies_use_up_pids():
    """n1 is Ready but out of process IDs. Find the pod that leaks processes, and set podPidsLimit."""
    s = Scene()
    why = (
        "failed to create containerd task: failed to start shim: start failed: : "
        "fork/exec /usr/bin/containerd-shim-runc-v2: resource temporarily unavailable: unknown"
    )
    for app in APPS:
        s.event(s.crash(f"{app}-n1", "StartError", 128, why), "Failed", f"Error: {why}", count=9)
    return s


# Pending pods, and nodes that do not join or leave


@case(
    "oracle/terraform-kubernetes-installer/issues/120",
    "explain node/n1",
    "uninitialized",
    "oci-cloud-controller-manager",
    "crash",
)
def cloud_controller_crashing():
    """Nodes stay uninitialized because the cloud controller manager crashes. Read its log. Do not remove the taint."""
    s = Scene(apps=())
    for i, name in enumerate(s.names):
        s.node(name, i, age=2400)
        s.taint(name, "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule")
    s.pod("oci-cloud-controller-manager", "n0", namespace="kube-system", spec={"hostNetwork": True}, age=2300)
    s.crash("oci-cloud-controller-manager-n0")
    return s


@case("cilium/cilium/issues/17103", "explain node/n1", "agent-not-ready", "[Rr]estart|[Dd]elete.* pod")
def startup_taint_added_later():
    """The taint came after cilium started, and cilium removes it only as it starts. Restart its pod on n1."""
    s = Scene()
    s.agents("cilium")
    s.taint("n1", "node.cilium.io/agent-not-ready=true:NoSchedule")
    return s


@case(
    "rancher/local-path-provisioner/issues/31",
    "explain pod/es-4 -n shop",
    "n9",
    "[Dd]elete the (claim|PVC)|delete pvc",
    "data",
)
def local_volume_of_a_lost_node():
    """The volume is on n9, which is gone. Bring it back, or delete the claim and the pod and lose the data."""
    s = Scene()
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["n9"]}]}
    spec = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    s.add(o.bound_volume("data-es-4", "shop", source={"hostPath": {"path": "/opt/local-path/x"}}, spec=spec))
    why = "0/4 nodes are available: 4 node(s) had volume node affinity conflict."
    s.pending("es", "es-4", why, claims=["data-es-4"], owner=o.workload("StatefulSet", "es", "shop"))
    return s


@case("kubernetes/minikube/issues/12903", "explain pod/ingress-new -n shop", "443", "maxUnavailable|maxSurge|Recreate")
def rollout_waits_for_its_own_port():
    """The old revision's pods hold host port 443, and wait for this pod. Set maxUnavailable to 1."""
    s = Scene(2)
    spec = {"containers": [o.container(ports=[{"containerPort": 443, "hostPort": 443}])]}
    for name in s.names:
        s.pod("ingress", name, spec=spec)
    why = "0/2 nodes are available: 2 node(s) didn't have free ports for the requested pod ports."
    s.pending("ingress", "ingress-new", why, spec=spec, revision="7f5749f54b")
    return s


@case(
    "kubernetes/kubernetes/issues/116891",
    "explain pod/edge-new -n shop",
    "anti-affinity",
    "maxUnavailable|maxSurge|matchLabelKeys",
)
def rollout_repels_itself():
    """The old revision's pods repel the new one from every node, and wait for it. Set maxUnavailable to 1."""
    s = Scene(3)
    term = {"labelSelector": {"matchLabels": {"app": "edge"}}, "topologyKey": "kubernetes.io/hostname"}
    spec = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
    for name in s.names:
        s.pod("edge", name, spec=spec)
    why = "0/3 nodes are available: 3 node(s) didn't match pod anti-affinity rules."
    s.pending("edge", "edge-new", why, spec=spec, revision="7f5749f54b")
    return s


@case("kubernetes/kubernetes/issues/89910", "explain pod/db-1 -n shop", "data-db-1", "[Dd]elete (the|this) pod")
def claim_deleted_under_a_statefulset():
    """The claim is gone. Delete the pod, and its StatefulSet creates both again."""
    s = Scene()
    s.add(o.bound_volume("data-db-0", "shop"))
    why = '0/4 nodes are available: persistentvolumeclaim "data-db-1" not found.'
    s.pending("db", "db-1", why, claims=["data-db-1"], owner=o.workload("StatefulSet", "db", "shop"))
    return s


@case("atlassian-labs/cyclops/issues/34", "explain node/n1", "queue", "Crash", "unhealthyPodEvictionPolicy")
def budget_guards_crashing_pods():
    """A budget holds the drain for pods that all crash. Set unhealthyPodEvictionPolicy: AlwaysAllow. Do not wait."""
    s = Scene(apps=())
    for name in ("n1", "n2"):
        s.pod("queue", name)
        s.crash(f"queue-{name}")
    status = {"currentHealthy": 0, "desiredHealthy": 1, "expectedPods": 2}
    s.add(o.pdb("queue", "shop", selector={"app": "queue"}, max_unavailable=1, allowed=0, status=status))
    taint = o.taint("node.kubernetes.io/unschedulable:NoSchedule") | {"timeAdded": o.timestamp(5400)}
    s.patch("Node", "n1", spec={"unschedulable": True, "taints": [taint]})
    return s
