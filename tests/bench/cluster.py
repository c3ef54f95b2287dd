"""A big cluster on the real API server. Its etcd folder is built once for each size, and cached."""

import contextlib
import itertools
import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench import sample
from tests.bench.etcd import Etcd, Template, varint
from tests.lab import ApiError, Lab, objects, programs, wait_for

CORE_KINDS = (
    "nodes", "leases", "pods", "persistentvolumes", "persistentvolumeclaims", "volumeattachments", "csinodes",
    "csidrivers",
)  # fmt: skip
MAX_NODES = 20000  # Beyond it, the sample's addresses run out.


class BigCluster:
    def __init__(self, lab, etcd, size, templates):
        self.lab, self.etcd, self.size = lab, etcd, size
        self.pending_pod, self.running_pod = templates["pending"], templates["running"]
        self.generations = [0] * size  # Of each node's churned pod.
        self.lease_turns = itertools.cycle(range(size))  # Heartbeats go on where they left off.
        self._lease = templates["lease"]

    def renew_leases(self, numbers):
        renewed = Template(self._lease.key, self._lease.value.replace(_protobuf_time(sample.RENEWED), _protobuf_time()))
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
    stored = json.loads((folder / "templates.json").read_text())
    templates = {name: Template(*map(bytes.fromhex, pair)) for name, pair in stored.items()}
    with Lab(controllers=False, etcd_data=folder / "etcd") as lab, contextlib.closing(Etcd(lab.etcd_url)) as etcd:
        cluster = BigCluster(lab, etcd, size, templates)

        def cache_is_filled():
            with contextlib.suppress(ApiError):
                return cluster.download(gzip=False)

        wait_for(cache_is_filled, "the server's cache", timeout=900, interval=1)
        cluster.renew_leases(range(size))
        yield cluster


def prepare(size):
    """The cached folder for that size."""
    folder = programs.CACHE / "bench" / f"{size}-nodes-{programs.KUBERNETES}-v{sample.VERSION}"
    with programs.locked(folder.with_name(folder.name + ".lock")):
        if not (folder / "templates.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            with Lab(controllers=False) as lab, contextlib.closing(Etcd(lab.etcd_url)) as etcd:
                templates = _load(lab, etcd, size)
                _save(lab, folder / "etcd")
            stored = {name: [each.key.hex(), each.value.hex()] for name, each in templates.items()}
            (folder / "templates.json").write_text(json.dumps(stored))
    return folder


def _load(lab, etcd, size):
    lab.create(map(objects.namespace, sample.NAMESPACES), objects.csidriver())
    lab.create(sample.pod(sample.CHURNED, "Pending"))
    [pending] = [Template(*pair) for pair in etcd.read_sample().items()]
    lab.apply(sample.everything())
    lab.stop_api()

    templates = {key: Template(key, value) for key, value in etcd.read_sample().items()}
    etcd.write((key, None) for key in templates)

    def write(first):
        numbers = range(first, min(first + 5, size))
        etcd.load(template.copy(number) for number in numbers for template in templates.values())

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write, range(0, size, 5)))
    lease = templates[f"/registry/leases/kube-node-lease/{sample.NODE}".encode()]
    return {"pending": pending, "running": templates[pending.key], "lease": lease}


def _save(lab, target):
    """Through a snapshot, which leaves out the write-ahead log: half the size, and nothing to replay."""
    snapshot = lab.folder / "snapshot.db"
    for arguments in (["save", snapshot, f"--endpoints={lab.etcd_url}"], ["restore", snapshot, f"--data-dir={target}"]):
        subprocess.run([lab.bin / "etcdctl", "snapshot", *arguments], check=True, capture_output=True)


def _protobuf_time(moment=None):
    """A MicroTime as the server stores it: seconds and nanoseconds."""
    seconds, fraction = divmod(moment or time.time(), 1)
    return b"\x08" + varint(int(seconds)) + b"\x10" + varint(int(fraction * 1e6) * 1000)
