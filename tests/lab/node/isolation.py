"""Runs a command where a kubelet cannot change the machine.

A kubelet writes kernel settings that are shared by all namespaces, makes cgroups and mounts, and writes under /run and
/var whatever its flags say. Each of these is covered here before the command starts.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.lab.waiting import wait_for

NODE_IP = "10.99.0.1"
SYSCTLS = (
    "vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
)  # fmt: skip
SCRATCH = ("/run", "/var/lib", "/var/log")
_OUTER = "LAB_NODE_OUTER_NAMESPACES"
_NAMESPACES = ("net", "mnt", "pid", "cgroup", "uts", "ipc")
_UNSHARE = [
    "unshare", "--net", "--mount", "--propagation", "private", "--cgroup", "--uts", "--ipc", "--pid", "--fork",
    "--kill-child", "--mount-proc",
]  # fmt: skip
_ROOT = Path(__file__).parents[3]


def host_state():
    """What must be the same afterwards."""
    return {
        "sysctls": {name: Path("/proc/sys", name).read_text() for name in SYSCTLS},
        "mounts": Path("/proc/self/mountinfo").read_text(),
        "addresses": _output("ip", "-brief", "address"),
        "folders": [path for path in ("/run/containerd", "/var/lib/kubelet", "/var/log/pods") if os.path.exists(path)],
        "cgroups": [
            str(each) for own in _own_cgroups() for each in (*own.glob("kubepods*"), *own.glob(_cgroup_name()))
        ],
    }


def run_isolated(command, timeout):
    """The CompletedProcess. When the command ends, so does every process that it started."""
    children = [own / _cgroup_name() for own in _own_cgroups()]
    try:
        for child in children:
            child.mkdir()
            for name in ("cpuset.cpus", "cpuset.mems"):  # an empty cpuset takes no process
                if (child / name).exists():
                    (child / name).write_text((child.parent / name).read_text())
        enter = 'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"'
        with tempfile.TemporaryDirectory(prefix="kube-node-") as scratch:
            inside = [sys.executable, "-m", __spec__.name, scratch, *command]
            return subprocess.run(
                ["sh", "-c", enter, "sh", *children, "--", *_UNSHARE, *inside],
                env=os.environ | {_OUTER: " ".join(_namespaces())},
                cwd=_ROOT,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=timeout,
            )
    finally:
        wait_for(lambda: not [child for child in children if not _remove_cgroup(child)], "the cgroups to empty")


def require_isolation():
    """Nothing may start a kubelet without passing this."""
    _require_own_namespaces()
    covered = {line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()}
    if bare := {*SCRATCH, *(f"/proc/sys/{name}" for name in SYSCTLS)} - covered:
        raise RuntimeError(f"not covered: {', '.join(sorted(bare))}")


def _require_own_namespaces():
    outer = os.environ.get(_OUTER, "").split()
    if not outer or set(outer) & set(_namespaces()):
        raise RuntimeError("a kubelet starts only inside run_isolated: use make test-node")


def _namespaces():
    return [os.readlink(f"/proc/self/ns/{name}") for name in _NAMESPACES]


def _cgroup_name():
    return f"kube-node-lab-{os.getpid()}"


def _hierarchies():
    """(mount point, type, controllers) of each."""
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return [(point, kind, options.split(",")) for _, point, kind, options, *_ in mounts if kind.startswith("cgroup")]


def _own_cgroups():
    paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    return [
        Path(point + path)
        for point, kind, options in _hierarchies()
        for controllers, path in paths.items()
        if (controllers.split(",")[0] in options if controllers else kind == "cgroup2")
    ]


def _remove_cgroup(folder):
    try:
        for parent, _, _ in os.walk(folder, topdown=False):
            os.rmdir(parent)
    except OSError:
        return False
    return True


def _output(*command):
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def _cover(scratch):
    _require_own_namespaces()
    _output("ip", "link", "set", "lo", "up")
    _output("ip", "address", "add", f"{NODE_IP}/32", "dev", "lo")
    # Mounted again, the hierarchies have this process's cgroup as their root.
    hierarchies = _hierarchies()
    _output("umount", "--no-mtab", "--lazy", "/sys")
    _output("mount", "-n", "-t", "sysfs", "sysfs", "/sys")
    _output("mount", "-n", "-t", "tmpfs", "tmpfs", "/sys/fs/cgroup")
    for point, kind, options in hierarchies:
        os.makedirs(point, exist_ok=True)
        _output("mount", "-n", "-t", kind, "-o", ",".join(options), kind, point)
    for index, target in enumerate(SCRATCH):
        (scratch / str(index)).mkdir()
        _output("mount", "-n", "--bind", scratch / str(index), target)
    for name in SYSCTLS:
        stand_in = scratch / name.replace("/", ".")
        stand_in.write_text(Path("/proc/sys", name).read_text())
        _output("mount", "-n", "--bind", stand_in, f"/proc/sys/{name}")
    _output("mount", "-n", "--make-rshared", "/")
    require_isolation()


def _be_init(scratch, command):
    """Process 1 must collect the orphans that container shims leave."""
    _cover(scratch)
    (scratch / "tmp").mkdir()
    child = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch / "tmp")})
    while True:
        pid, status = os.wait()
        if pid == child.pid:
            return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(_be_init(Path(sys.argv[1]), sys.argv[2:]))
