"""The lab: etcd, kube-apiserver, kube-controller-manager and, if wanted, kube-scheduler on loopback."""

import json
import re
import secrets
import shutil
import signal
import subprocess
import uuid

import urllib3

from tests.lab import objects, programs
from tests.lab.certificates import Authority
from tests.lab.client import ApiError, Client
from tests.lab.processes import Processes
from tests.lab.standins import StandIns
from tests.lab.users import User, write_kubeconfig
from tests.lab.waiting import wait_for

CONTROLLERS = (
    "attachdetach", "persistentvolume-binder", "pv-protection", "pvc-protection", "ephemeral-volume", "nodelifecycle",
    "taint-eviction-controller", "podgc", "disruption", "garbagecollector", "namespace", "daemonset", "replicaset",
    "deployment", "statefulset", "job", "endpointslice", "clusterrole-aggregation",
)  # fmt: skip
SYSTEM_NAMESPACES = ("default", "kube-system", "kube-node-lease")
# The server reads its token file only at the start, so fresh users come from a stock.
TOKEN_USERS = 500
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        {"level": "None", "users": ["lab", "controllers", "system:apiserver"]},
        {"level": "Request", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
        {"level": "Metadata"},
    ],
}


class Lab(Client):
    """A cluster, and an all-powerful client of it. Use it as a context manager, or call start() and close()."""

    wait_for = staticmethod(wait_for)

    def __init__(
        self, *, controllers=True, api_flags=(), controller_flags=(), grace=12, version=programs.KUBERNETES,
        etcd_data=None, scheduler=False,
    ):  # fmt: skip
        """`grace` is the seconds of silence after which a node is unreachable. `etcd_data` is a folder to copy."""
        self.bin = programs.control_plane(version)
        self.api_flags = list(api_flags)
        self._controller_flags = [f"--node-monitor-grace-period={grace}s", *controller_flags]
        self._has_controllers, self._has_scheduler = controllers, scheduler
        self.processes = Processes()
        self.folder = self.processes.folder
        if etcd_data:
            shutil.copytree(etcd_data, self.folder / "etcd")
        self.port, self._etcd_port, self._peer_port, self._metrics_port = (self.processes.port() for _ in range(4))
        self.etcd_url = f"http://127.0.0.1:{self._etcd_port}"

        self.server_ca, self.client_ca = Authority(self.folder, "server-ca"), Authority(self.folder, "client-ca")
        self.ca = self.server_ca.certificate
        self.certificate, self.key = self.server_ca.issue("lab", hosts=["127.0.0.1", "localhost", "lab.example"])
        masters = {name: User(name, secrets.token_hex(16)) for name in ("lab", "admin", "controllers")}
        self._stock = [User(f"user-{number}", secrets.token_hex(16)) for number in range(TOKEN_USERS)]
        lines = [f"{user.token},{user.name},{user.name},system:masters" for user in masters.values()]
        lines += [f"{user.token},{user.name},{user.name}" for user in self._stock]
        (self.folder / "tokens.csv").write_text("\n".join(lines))
        (self.folder / "audit-policy.json").write_text(json.dumps(AUDIT_POLICY))

        super().__init__(f"https://127.0.0.1:{self.port}", self.ca, masters["lab"])
        self.admin = self._equip(masters["admin"])
        self.kubeconfig = self.admin.kubeconfig
        self._controllers_user = self._equip(masters["controllers"])
        self.standins = StandIns(self)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def start(self):
        try:
            self.start_etcd()
            self.start_api()
            if self._has_controllers:
                self.start_controllers()
                self.standins.start()
            if self._has_scheduler:
                self.start_scheduler()
        except BaseException:
            self.close()
            raise
        return self

    def close(self):
        self.standins.stop()
        self.processes.close()
        super().close()

    def announce(self):
        print("The cluster runs until Ctrl-C. In another terminal:\n")
        print(f'export KUBECONFIG={self.kubeconfig} PATH="{self.bin}:$PATH"', flush=True)

    # Processes

    def start_etcd(self):
        peer = f"http://127.0.0.1:{self._peer_port}"
        command = [
            self.bin / "etcd", "--data-dir=etcd", "--unsafe-no-fsync", f"--quota-backend-bytes={8 << 30}",
            f"--listen-client-urls={self.etcd_url}", f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}",
            "--max-txn-ops=1000", f"--max-request-bytes={16 << 20}",
            "--heartbeat-interval=20", "--election-timeout=200",
        ]  # fmt: skip
        self.processes.start("etcd", command, {"ETCD_UNSUPPORTED_ARCH": "arm64"})
        self._wait_until_up("etcd", lambda: urllib3.request("GET", f"{self.etcd_url}/health", retries=0).status == 200)

    def freeze_etcd(self, frozen=True):
        """etcd keeps its connections and answers nothing, as with a hung disk or a lost quorum."""
        self.processes.running["etcd"].send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def fill_etcd(self, full=True):
        """Raise etcd's alarm for being out of space, under which it serves reads and refuses writes."""
        member = urllib3.request("POST", f"{self.etcd_url}/v3/maintenance/status", json={}).json()["header"]
        alarm = {"action": "ACTIVATE" if full else "DEACTIVATE", "alarm": "NOSPACE", "memberID": member["member_id"]}
        assert urllib3.request("POST", f"{self.etcd_url}/v3/maintenance/alarm", json=alarm).status == 200

    def start_api(self):
        # Without controllers, nothing would remove the protection finalizers.
        off = "ServiceAccount,TaintNodesByCondition" + (
            "" if self._has_controllers else ",StorageObjectInUseProtection"
        )
        command = [
            self.bin / "kube-apiserver", f"--etcd-servers={self.etcd_url}", f"--secure-port={self.port}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}",
            f"--client-ca-file={self.client_ca.certificate}", "--token-auth-file=tokens.csv",
            "--authorization-mode=Node,RBAC", f"--disable-admission-plugins={off}", "--allow-privileged",
            f"--service-account-key-file={self.certificate}", f"--service-account-signing-key-file={self.key}",
            "--service-account-issuer=https://lab.example", "--service-cluster-ip-range=10.96.0.0/16",
            "--audit-policy-file=audit-policy.json", "--audit-log-path=audit.jsonl", "--audit-log-maxsize=10000",
            # No node here has such an address, so asking a kubelet never makes the server dial a made-up machine.
            "--kubelet-preferred-address-types=ExternalDNS",
            *self.api_flags,
        ]  # fmt: skip
        self.processes.start("kube-apiserver", command)
        self._wait_until_up("the API server", lambda: self.request("GET", "/readyz"))
        self._wait_until_up("its namespaces", lambda: all(self.get("namespaces", name) for name in SYSTEM_NAMESPACES))

    def stop_api(self):
        """As in a crash: connections break at once. The data stays."""
        self.processes.stop("kube-apiserver")

    def restart_api(self):
        self.stop_api()
        self.start_api()

    def start_controllers(self):
        command = [
            self.bin / "kube-controller-manager", f"--kubeconfig={self._controllers_user.kubeconfig}",
            f"--controllers={','.join(CONTROLLERS)}", "--leader-elect=false", "--flex-volume-plugin-dir=flex",
            "--bind-address=127.0.0.1", f"--secure-port={self._metrics_port}",
            f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}",
            "--authorization-always-allow-paths=/healthz,/metrics", "--kube-api-qps=500", "--kube-api-burst=1000",
            "--node-monitor-period=1s", "--pvclaimbinder-sync-period=2s",
            # Taint dead nodes at once, however many of them there are.
            "--node-eviction-rate=100", "--secondary-node-eviction-rate=100", "--large-cluster-size-threshold=0",
            *self._controller_flags,
        ]  # fmt: skip
        self.processes.start("kube-controller-manager", command)
        self._wait_until_up("the controllers", self._metrics_text)

    def stop_controllers(self):
        self.processes.stop("kube-controller-manager")

    def start_scheduler(self, **configuration):
        """The options are fields of KubeSchedulerConfiguration. It does not wait: pods are bound once it is up."""
        connection = {"kubeconfig": str(self._controllers_user.kubeconfig), "qps": 500, "burst": 1000}
        settings = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": connection,
            "leaderElection": {"leaderElect": False},
        }
        (self.folder / "scheduler.json").write_text(json.dumps(settings | configuration))
        command = [self.bin / "kube-scheduler", "--config=scheduler.json", "--secure-port=0"]
        self.processes.start("kube-scheduler", command)

    def stop_scheduler(self):
        self.processes.stop("kube-scheduler")

    def _wait_until_up(self, what, probe):
        def up():
            self.processes.check()
            try:
                return probe()
            except (ApiError, urllib3.exceptions.HTTPError) as error:
                raise AssertionError(error) from None

        wait_for(up, what, timeout=280, interval=0.2)

    # Nodes

    def add_node(self, name, *, heartbeat=True, kubelet=True, **options):
        """Create objects.node(name, **options) with its Lease and the server's version, and switch its stand-ins on."""
        options.setdefault("version", self.request("GET", "/version")["gitVersion"])
        node = self.create(objects.node(name, **options))
        self.create(objects.lease(name))
        if self._has_controllers:
            self.standins.heartbeat(name, heartbeat)
            self.standins.kubelet(name, kubelet)
        return node

    def kill_node(self, name, *, wait=True):
        """Silence a node, and wait until the controller has marked it unreachable."""
        self.standins.heartbeat(name, False)
        self.standins.kubelet(name, False)
        if wait:
            wait_for(lambda: self._is_unreachable(name), f"{name} to be unreachable")

    def revive_node(self, name):
        self.standins.heartbeat(name)
        self.standins.kubelet(name)
        wait_for(lambda: not self._is_unreachable(name), f"{name} to be reachable")

    def _is_unreachable(self, name):
        taints = self.get("nodes", name)["spec"].get("taints", [])
        return any(taint["key"] == "node.kubernetes.io/unreachable" for taint in taints)

    # Users

    def user(self, *rules, namespace=None):
        """A fresh user with a token, and only these rules (see objects.rule), cluster-wide or in one namespace."""
        return self.grant(self._equip(self._stock.pop()), *rules, namespace=namespace)

    def certificate_user(self, *rules, name=None, groups=(), namespace=None, **options):
        name = name or f"certified-{uuid.uuid4().hex[:8]}"
        user = User(name, None, *self.client_ca.issue(name, groups, **options))
        return self.grant(self._equip(user), *rules, namespace=namespace)

    def node_user(self, node):
        return self.certificate_user(name=f"system:node:{node}", groups=["system:nodes"])

    def service_account(self, *rules, name=None, namespace="default"):
        """A service account in `namespace`, with a token. The rules are cluster-wide."""
        name = name or f"account-{uuid.uuid4().hex[:8]}"
        self.apply(objects.build("v1", "ServiceAccount", name, namespace))
        reply = self.request("POST", self.path("serviceaccounts", name, namespace, "token"), {"spec": {}})
        user = User(f"system:serviceaccount:{namespace}:{name}", reply["status"]["token"])
        return self.grant(self._equip(user), *rules)

    def grant(self, user, *rules, namespace=None):
        """Give the user more rules, and wait until the server honours them. Returns the user."""
        if not rules:
            return user
        group, name = "rbac.authorization.k8s.io", f"lab-{uuid.uuid4().hex[:12]}"
        kind = "Role" if namespace else "ClusterRole"
        # A right that only this role gives tells when the authorizer has seen it.
        marker = objects.rule("get", name, "lab.example")
        binding = {"roleRef": {"apiGroup": group, "kind": kind, "name": name}}
        binding["subjects"] = [{"apiGroup": group, "kind": "User", "name": user.name}]
        self.create(
            objects.build(f"{group}/v1", kind, name, namespace, {"rules": [*objects.flatten(rules), marker]}),
            objects.build(f"{group}/v1", f"{kind}Binding", name, namespace, binding),
        )
        attributes = {"verb": "get", "group": "lab.example", "resource": name, "namespace": namespace}
        review = {"spec": {"user": user.name, "resourceAttributes": attributes}}
        wait_for(lambda: self.request("POST", self.path("subjectaccessreviews"), review)["status"]["allowed"])
        return user

    def client(self, user):
        return Client(self.server, self.ca, user)

    def kubeconfig_for(self, user, *, server=None, namespace=None):
        path = self.folder / f"kubeconfig-{uuid.uuid4().hex[:8]}"
        return write_kubeconfig(path, server or self.server, self.ca, user, namespace)

    def _equip(self, user):
        user.kubeconfig = self.kubeconfig_for(user)
        return user

    # Witnesses

    def kubectl(self, *arguments, stdin=None, user=None, check=True):
        """Standard output. With `check=False`, the whole CompletedProcess instead."""
        command = [self.bin / "kubectl", "--kubeconfig", (user or self.admin).kubeconfig, *map(str, arguments)]
        env = {"HOME": str(self.folder)}
        result = subprocess.run(command, input=stdin or "", capture_output=True, text=True, env=env, timeout=240)
        if not check:
            return result
        assert result.returncode == 0, f"kubectl {arguments}: {result.stderr}"
        return result.stdout

    def audit(self, user=None, *, agent=None):
        """One audit entry for each request, at its latest stage. `agent` is a part of the User-Agent."""
        name = getattr(user, "name", user)
        complete_lines = (self.folder / "audit.jsonl").read_bytes().split(b"\n")[:-1]
        entries = {entry["auditID"]: entry for entry in map(json.loads, complete_lines)}
        return [
            entry
            for entry in entries.values()
            if name in (None, entry["user"].get("username")) and (agent or "") in entry.get("userAgent", "")
        ]

    def metric(self, name):
        """The controller manager's series of that name, as [(labels, value)]."""
        series = re.findall(rf"^{re.escape(name)}(?:{{(.*)}})? (\S+)$", self._metrics_text(), re.MULTILINE)
        return [(dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value)) for labels, value in series]

    def volume_counts(self, state="desired_state_of_world"):
        """The attach/detach controller's (volume, node) pairs by plugin, such as "kubernetes.io/csi:DRIVER"."""
        series = self.metric("attachdetach_controller_total_volumes")
        return {labels["plugin_name"]: int(value) for labels, value in series if labels["state"] == state}

    def _metrics_text(self):
        with urllib3.HTTPSConnectionPool("127.0.0.1", self._metrics_port, ca_certs=str(self.ca), retries=0) as pool:
            return pool.request("GET", "/metrics", timeout=60).data.decode()
