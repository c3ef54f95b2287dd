"""A lab with one real node."""

import json
import subprocess
from pathlib import Path

from tests.lab import Lab, objects, wait_for
from tests.lab.node import csi_driver, runtime
from tests.lab.node.isolation import NODE_IP, require_isolation

NODE = "real-1"
_SOCKET = "/run/containerd/containerd.sock"
_CONTAINERD = f"""
version = 2
root = "/var/lib/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "{_SOCKET}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{runtime.IMAGE}"
disable_apparmor = true
restrict_oom_score_adj = true  # lowering the score needs CAP_SYS_RESOURCE
[plugins."io.containerd.grpc.v1.cri".cni]
conf_dir = "/run/cni"
"""


def pod(name, script="sleep 86400", *, namespace="default", **spec):
    """There is no pod network and no registry."""
    container = {"name": "app", "image": runtime.IMAGE, "imagePullPolicy": "Never", "command": ["sh", "-c", script]}
    base = {"hostNetwork": True, "terminationGracePeriodSeconds": 1, "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": namespace}, "spec": base | spec}


class RealNode(Lab):
    """`config` is merged over the kubelet's. Static pods go into the folder `manifests`."""

    def __init__(self, **config):
        require_isolation()
        super().__init__(grace=50)
        certificate, key = self.client_ca.issue("kube-apiserver", ["system:masters"])
        self.api_flags += [
            "--kubelet-preferred-address-types=InternalIP", f"--kubelet-client-certificate={certificate}",
            f"--kubelet-client-key={key}",
        ]  # fmt: skip
        self.manifests, self.driver = Path("/var/lib/manifests"), None
        self.config, self._root = config, runtime.unpack()
        self._env = {"PATH": f"{self._root}/usr/bin:{self._root}/usr/sbin:/usr/bin:/usr/sbin:/bin:/sbin"}

    def start(self):
        super().start()
        self.manifests.mkdir()
        self._start_containerd()
        self.start_kubelet()
        registry = Path("/var/lib/kubelet/plugins_registry")
        self._wait_until_up("the kubelet", lambda: self.get("nodes", NODE) and registry.exists())
        self.create(objects.csidriver(csi_driver.NAME))
        self.driver = csi_driver.Driver(registry / "tmpfs.sock", NODE)
        wait_for(lambda: (self.get("csinodes", NODE) or {}).get("spec", {}).get("drivers"), "the CSI driver")
        return self

    def close(self):
        if self.driver:
            self.driver.close()
        super().close()

    def run(self, whole):
        """Create a pod on the node."""
        return self.create(objects.merge(whole, {"spec": {"nodeName": NODE}}))

    def ask(self, path):
        """The kubelet's answer, without the product."""
        return self.request("GET", f"/api/v1/nodes/{NODE}/proxy/{path}")

    def start_kubelet(self):
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{_SOCKET}",
            "staticPodPath": str(self.manifests),
            "volumePluginDir": "/var/lib/volume-plugins",
            "address": NODE_IP,
            "authentication": {"x509": {"clientCAFile": str(self.client_ca.certificate)}},
            "cgroupDriver": "cgroupfs",
            "oomScoreAdj": 0,
            "makeIPTablesUtilChains": False,
            "resolvConf": "",
            "failSwapOn": False,
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "100Mi"},
        }
        (self.folder / "kubelet.json").write_text(json.dumps(config | self.config))
        command = [
            self.bin / "kubelet", "--config=kubelet.json", f"--kubeconfig={self.node_user(NODE).kubeconfig}",
            f"--hostname-override={NODE}", f"--node-ip={NODE_IP}",
        ]  # fmt: skip
        self.processes.start("kubelet", command, self._env)

    def _start_containerd(self):
        # The node is NotReady without a network configuration, although no pod uses it.
        Path("/run/cni").mkdir()
        network = {"cniVersion": "0.3.1", "name": "none", "plugins": [{"type": "loopback"}]}
        Path("/run/cni/none.conflist").write_text(json.dumps(network))
        (self.folder / "containerd.toml").write_text(_CONTAINERD)
        self.processes.start("containerd", [self._root / "usr/bin/containerd", "--config=containerd.toml"], self._env)
        self._wait_until_up("containerd", Path(_SOCKET).exists)
        runtime.write_image(self._root, self.folder / "image.tar")
        command = [self._root / "usr/bin/ctr", "-a", _SOCKET, "-n", "k8s.io", "images", "import", "image.tar"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
