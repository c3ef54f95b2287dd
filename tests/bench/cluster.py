"""A big cluster on the real API server. Its etcd folder is built once for each size, and cached."""

import contextlib
import itertools
import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from tests.bench import fleet
from tests.bench.etcd import Etcd, Template, as_json, as_protobuf, varint
from tests.lab import ApiError, Lab, objects, programs, wait_for

CORE_KINDS = (
    "nodes", "leases", "pods", "persistentvolumes", "persistentvolumeclaims", "volumeattachments", "csinodes",
    "csidrivers",
)  # fmt: skip
MAX_NODES = 20000  # Beyond it, the fleet's addresses run out.


class BigCluster:
    def __init__(self, lab, etcd, size, templates, requests):
        self.lab, self.etcd, self.size = lab, etcd, size
        self.requests = requests  # The right CPU and memory requests of each node.
        self.pending_pod, self.running_pod = templates["pending"], templates["running"]
        self.generations = [0] * size  # Of each node's churned pod.
        self.lease_turns = itertools.cycle(range(size))  # Heartbeats go on where they left off.
        self._lease = templates["lease"]

    def renew_leases(self, numbers):
        renewed = Template(self._lease.key, self._lease.value.replace(_protobuf_time(fleet.RENEWED), _protobuf_time()))
        for first in range(0, len(numbers), 10):
            self.etcd.write(map(renewed.copy, numbers[first : first + 10]))

    def download(self, *, gzip):
        """Read the core lists from the server's cache, all at once, and decode nothing. Returns the bytes read."""

        def read(kind):
            headers = {"Accept-Encoding": "gzip" if gzip else "identity"}
            reply = self.lab.open("GET", self.lab.path(kind), headers=headers, resourceVersion=0)
            return sum(map(len, reply.stream(1 << 20, decode_content=False)))

        with ThreadPoolExecutor(len(CORE_KINDS)) as threads:
            return sum(threads.map(read, CORE_KINDS))


@contextlib.contextmanager
def running(size):
    folder = prepare(size)
    facts = json.loads((folder / "facts.json").read_text())
    templates = {name: Template(*map(bytes.fromhex, pair)) for name, pair in facts["templates"].items()}
    with Lab(controllers=False, etcd_data=folder / "etcd") as lab, contextlib.closing(Etcd(lab.etcd_url)) as etcd:
        cluster = BigCluster(lab, etcd, size, templates, facts["requests"])

        def cache_is_filled():
            with contextlib.suppress(ApiError):
                return cluster.download(gzip=False)

        wait_for(cache_is_filled, "the server's cache", timeout=900, interval=1)
        for first in range(0, len(facts["events"]), 50):
            etcd.write(as_json(objects.event(**event)) for event in facts["events"][first : first + 50])
        cluster.renew_leases(range(size))
        yield cluster


def prepare(size):
    """The cached folder for that size."""
    folder = programs.CACHE / "bench" / f"{size}-nodes-{programs.KUBERNETES}-v{fleet.VERSION}"
    with programs.locked(folder.with_name(folder.name + ".lock")):
        if not (folder / "facts.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            _build(fleet.Fleet(size), folder)
    return folder


def _build(made, folder):
    renewed = f"{datetime.fromtimestamp(fleet.RENEWED, UTC):%FT%T.%fZ}"
    other = "y" * len(fleet.GENERATION)  # While they are encoded, the two runners need names of their own.
    originals = {"running": made.runner("Running", fleet.GENERATION), "pending": made.runner("Pending", other)}
    originals["lease"] = fleet.lease(renewed)
    stored = _encode(itertools.chain(made.objects(), originals.values()))
    templates = {}
    for name, original in originals.items():
        key, _ = as_json(original)
        pair = (each.replace(other.encode(), fleet.GENERATION.encode()) for each in (key, stored.pop(key)))
        templates[name] = Template(*pair)
    with Lab(controllers=False) as lab, contextlib.closing(Etcd(lab.etcd_url)) as etcd:
        lab.stop_api()
        etcd.load(stored.items())
        etcd.load(templates[name].copy(number) for name in ("running", "lease") for number in range(made.size))
        _save(lab, folder / "etcd")
    facts = {"templates": {name: [each.key.hex(), each.value.hex()] for name, each in templates.items()}}
    (folder / "facts.json").write_text(json.dumps(facts | {"requests": made.requests, "events": made.events}))


def _encode(items):
    """The objects by key, with the server's defaults and in its protobuf, which it reads much faster than JSON."""
    kinds, keys = set(), set()

    def pairs():
        for item in items:
            key, value = as_json(item)
            kinds.add((item["apiVersion"], item["kind"]))
            keys.add(key)
            yield key, value

    with Lab(controllers=False, api_flags=["--watch-cache=false"]) as lab:
        lab.stop_api()
        with contextlib.closing(Etcd(lab.etcd_url)) as etcd:
            etcd.load(pairs())
        lab.start_api()
        return {key: value for kind in kinds for key, value in as_protobuf(lab, *kind) if key in keys}


def _save(lab, target):
    """Through a snapshot, which leaves out the write-ahead log: half the size, and nothing to replay."""
    snapshot = lab.folder / "snapshot.db"
    for arguments in (["save", snapshot, f"--endpoints={lab.etcd_url}"], ["restore", snapshot, f"--data-dir={target}"]):
        subprocess.run([lab.bin / "etcdctl", "snapshot", *arguments], check=True, capture_output=True)


def _protobuf_time(moment=None):
    """A MicroTime as the server stores it: seconds and nanoseconds."""
    seconds, fraction = divmod(moment or time.time(), 1)
    return b"\x08" + varint(int(seconds)) + b"\x10" + varint(int(fraction * 1e6) * 1000)
