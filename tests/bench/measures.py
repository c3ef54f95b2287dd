"""The measures. Each takes one sample of a few figures, and checks that what the program showed is right."""

import asyncio
import json
import statistics
import time
from collections import defaultdict

import psutil
from mcp import Client, StdioServerParameters

from tests.bench import fleet, keys, screen, traffic, workloads
from tests.bench.cluster import CORE_KINDS
from tests.bench.session import Failed, Session, run
from tests.lab import programs
from tests.lab.command import environment

K9S = "0.50.18"
CHURN_RATE = 500
SETTLE = 2


class Measures:
    def __init__(self, cluster, options):
        self.samples = defaultdict(list)
        self._cluster, self._options = cluster, options
        self._home = cluster.lab.folder / "home"
        self._output = self._home / "output"
        self._env = {f"XDG_{name}_HOME": self._home for name in ("CONFIG", "CACHE", "DATA", "STATE")}
        self._env |= {"HOME": self._home, "KUBECONFIG": cluster.lab.kubeconfig, "K9S_CONFIG_DIR": self._home / "k9s"}
        self._env |= dict.fromkeys(["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"])
        (self._home / "k9s").mkdir(parents=True)
        (self._home / "k9s" / "config.yaml").write_text("k9s:\n  skipLatestRevCheck: true\n")

    def take(self, name):
        self._cluster.renew_leases(range(self._cluster.size))
        getattr(self, name)()

    def download(self):
        for figure, gzip in (("download.plain", False), ("download.gzip", True)):
            started = time.perf_counter()
            size = self._cluster.download(gzip=gzip)
            self._add(figure, time.perf_counter() - started)
            self._add(f"{figure}.size", size / 1e6)

    def help(self):
        self._run("help", "--help")
        self._run("version", "--version")

    def get(self):
        self._run("get", "get", "nodes", "-o", "json")
        self._check_nodes()
        node = fleet.node_name(self._cluster.size // 2)
        earlier = len(self._cluster.lab.audit("admin"))
        self._run("pods", "get", "pods", "--node", node, "-o", "json")
        if [pod["node"] for pod in self._items()] != [node] * fleet.PODS:
            raise Failed("get pods --node shows the wrong pods")
        for entry in self._cluster.lab.audit("admin")[earlier:]:
            if entry["verb"] == "list" and entry["objectRef"]["resource"] == "pods" and node not in entry["requestURI"]:
                raise Failed(f"get pods --node asked for {entry['requestURI']}")

    def audit(self):
        with traffic.heartbeats(self._cluster):
            self._run("audit", "audit", "-o", "json", statuses=(0, 1))
        self._add("audit.findings", len(json.loads(self._output.read_bytes())["findings"]))

    def questions(self):
        namespace, name = self._pending_pod()
        with traffic.heartbeats(self._cluster):
            self._run("fit", "fit", f"pod/{name}", "-n", namespace, "-o", "json", statuses=(1,))
            if [each["fits"] for each in self._items()] != [False] * self._cluster.size:
                raise Failed("fit finds room for a pod that no node can take")
            zone = f"{workloads.ZONE}=zone-b"
            self._run("zone", "what-if", "lose", "-l", zone, "-o", "json", statuses=(1,))
            self._run("each", "what-if", "lose", "--each", "node", "-o", "json", statuses=(1,))
            self._run("report", "report", self._home / "report.html", "--overwrite")

    def mcp(self):
        with traffic.heartbeats(self._cluster):
            if error := asyncio.run(self._call_tools()):
                raise Failed(error)

    async def _call_tools(self):
        """Returns a tool's error, which the client would wrap in exception groups if it were raised."""
        node, pod = fleet.node_name(self._cluster.size // 2), "/".join(self._pending_pod())
        questions = {
            "audit": {},
            "explain": {"kind": "node", "object": node},
            "fit": {"pod": pod},
            "what_if": {"mode": "drain", "nodes": [node]},
            "get": {"view": "nodes"},
            "timeline": {"node": node},
        }
        server = StdioServerParameters(command=str(self._options.command), args=["mcp"], env=environment(self._env))
        async with Client(server) as client:
            deadline = time.monotonic() + self._options.timeout
            while (await client.call_tool("audit", {})).is_error and time.monotonic() < deadline:
                await asyncio.sleep(1)  # The cluster is still loading.
            for round in range(6):  # The first loads what only one tool needs.
                for tool, arguments in questions.items():
                    started = time.perf_counter()
                    result = await client.call_tool(tool, arguments)
                    if result.is_error:
                        return f"{tool}: {result.content[0].text}"
                    if round:
                        self._add(f"mcp.{tool}", 1000 * (time.perf_counter() - started))
        return None

    def _pending_pod(self):
        pod = self._cluster.lab.list("pods", fieldSelector="spec.nodeName=", resourceVersion=0)[0]
        return pod["metadata"]["namespace"], pod["metadata"]["name"]

    def drain(self):
        arguments = ["drain", fleet.node_name(self._cluster.size // 2), "--ignore-daemonsets"]
        self._run("drain", *arguments, "--dry-run", statuses=(0, 1))
        command = [self._cluster.lab.bin / "kubectl", *arguments, "--dry-run=server"]
        self._add("drain.kubectl", run(command, self._env, self._options.timeout)[0])

    def snapshot(self):
        file = self._home / "snapshot.yaml"
        self._run("snapshot", "snapshot", file, "--overwrite")
        self._run("reopen", "get", "nodes", "-o", "json", "--from", file)
        self._check_nodes()

    def kubectl(self):
        command = [self._cluster.lab.bin / "kubectl", "get", ",".join(CORE_KINDS), "--all-namespaces", "-o", "yaml"]
        self._add("kubectl", run(command, self._env, self._options.timeout)[0])

    def start(self):
        with self._app() as session:
            self._load("app", session, screen.complete)
            self._add("app.audited", session.until(screen.audited, "every finding") - session.started)
            self._add("app.memory", session.meter.peak_megabytes)

    def cpu(self):
        with self._app() as session:
            with traffic.heartbeats(self._cluster):  # Or a long start would make every Lease late.
                session.until(screen.audited, "every count and finding")
            self._watch_cpu("app", session)

    def k9s(self):
        k9s = programs.install("k9s", [f"k9s {K9S}.*"]) / "k9s"
        with Session([k9s, "--command", "nodes"], self._env, self._options.timeout) as session:
            self._load("k9s", session, screen.k9s_complete)
            self._watch_cpu("k9s", session)

    def keys(self):
        with traffic.heartbeats(self._cluster), self._app() as session:
            session.until(screen.audited, "every count and finding")
            self._make_changes("keys", session)
            self._press_keys("keys", session)

    def loading(self):
        with self._app() as session:
            session.until(lambda lines: len(screen.rows(lines)) > 10, "the first rows")
            while not screen.audited(session.lines):
                if time.perf_counter() - session.started > self._options.timeout:
                    raise Failed("timed out waiting for the end of loading")
                for action, milliseconds in keys.one_round(session):
                    self._add_press("loading", action, milliseconds)
                    if screen.audited(session.lines):
                        return

    def churn(self):
        with traffic.heartbeats(self._cluster), self._app() as session:
            session.until(screen.audited, "every count and finding")
            session.rest(SETTLE)
            calm = session.cpu_percent(self._options.seconds)
            with traffic.pod_churn(self._cluster, self._options.churn or CHURN_RATE) as churn:
                psutil.cpu_times_percent()  # The next call counts from here.
                self._press_keys("churn", session)
                memory, cpu = [], []
                for _ in range(10):
                    cpu.append(session.cpu_percent(self._options.churn_seconds / 10))
                    memory.append(session.meter.megabytes)
                # An app that has fallen behind, or lost its watch, would look cheap.
                self._make_changes("churn", session)
                machine = psutil.cpu_times_percent()
            session.until(screen.complete, "the right counts after the churn")
        rate = churn.rate * traffic.CHANGES_PER_REPLACEMENT
        self._add("churn.rate", rate)
        self._add("churn.spare", machine.idle)
        self._add("churn.steal", getattr(machine, "steal", 0.0))
        self._add("churn.cost", (statistics.mean(cpu) - calm) / 100 / rate * 1000)
        self._add("churn.memory", memory[-1])
        self._add("churn.memory.before", memory[1])

    def _app(self):
        return Session([self._options.command], self._env, self._options.timeout)

    def _load(self, who, session, complete):
        self._add(f"{who}.first", session.until(screen.rows, "the first row") - session.started)
        self._add(f"{who}.complete", session.until(complete, "every count") - session.started)

    def _watch_cpu(self, who, session):
        # Heartbeats first, so that no node falls silent in the idle window.
        with traffic.heartbeats(self._cluster) as beats:
            session.rest(SETTLE)
            self._add(f"{who}.leases", session.cpu_percent(self._options.seconds))
        self._add(f"{who}.leases.rate", beats.rate)
        session.rest(SETTLE)
        self._add(f"{who}.idle", session.cpu_percent(self._options.seconds))
        self._add(f"{who}.memory", session.meter.peak_megabytes)

    def _press_keys(self, figure, session):
        for _ in range(self._options.rounds):
            for action, milliseconds in keys.one_round(session):
                self._add_press(figure, action, milliseconds)

    def _add_press(self, figure, action, milliseconds):
        for name in (keys.ALL, action):
            self._add(f"{figure}.{name}", milliseconds)

    def _make_changes(self, figure, session):
        for _ in range(self._options.rounds):
            for milliseconds in keys.change(session, self._cluster):
                self._add(f"{figure}.change", milliseconds)

    def _run(self, figure, *arguments, **options):
        command = [self._options.command, *arguments]
        seconds, megabytes = run(command, self._env, self._options.timeout, output=self._output, **options)
        self._add(figure, seconds)
        self._add(f"{figure}.memory", megabytes)

    def _items(self):
        return json.loads(self._output.read_bytes())["items"]

    def _check_nodes(self):
        shown = sorted((n["name"], n["pods"], n["cpuRequestMillis"], n["memoryRequestBytes"]) for n in self._items())
        right = [(fleet.node_name(number), fleet.PODS, *each) for number, each in enumerate(self._cluster.requests)]
        if shown != right:
            raise Failed(f"get nodes shows wrong figures: {len(shown)} nodes, starting with {shown[:1]}")

    def _add(self, figure, value):
        self.samples[figure].append(value)
