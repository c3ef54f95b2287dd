"""Installs the programs that the tests run from conda-forge, once, into a cache that concurrent runs share."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import platformdirs

# Read at import, before the fixtures point HOME elsewhere and clear the proxy variables.
CACHE = Path(os.environ.get("LAB_CACHE") or platformdirs.user_cache_dir("kube-node-inspector-lab"))
ORIGINAL_ENVIRONMENT = dict(os.environ)

KUBERNETES = os.environ.get("LAB_KUBERNETES") or "1.34.3"
MINOR = int(KUBERNETES.split(".")[1])
HAS_DRA = MINOR >= 34  # Dynamic Resource Allocation is off by default before


class Unavailable(Exception):
    """The programs cannot be had on this machine."""


def control_plane(version=KUBERNETES):
    """The folder with etcd, kube-apiserver, kube-controller-manager, kubelet and kubectl."""
    specs = [f"kubernetes-server {version}.*", f"kubernetes-client {version}.*", "etcd"]
    return install(f"kubernetes-{version}", specs)


def install(name, specs):
    """The bin folder of a conda environment with these packages."""
    prefix = CACHE / "programs" / name
    done = prefix / ".complete"
    if not done.exists():
        with locked(CACHE / "programs" / f"{name}.lock"):
            if not done.exists():
                _run_installer(prefix, specs)
                done.touch()
    return prefix / "bin"


@contextmanager
def locked(path):
    import fcntl  # Windows lacks it, and runs the tests that need no lab.

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _run_installer(prefix, specs):
    # In a process of its own, so that it works while an event loop runs and sees the original environment.
    command = [sys.executable, "-P", __file__, str(prefix), *specs]
    result = subprocess.run(command, env=ORIGINAL_ENVIRONMENT, capture_output=True, text=True)
    if result.returncode:
        reason = result.stderr.strip()[-600:]
        raise Unavailable(f"cannot install {', '.join(specs)} from conda-forge: {reason}")


async def _install(prefix, specs):
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=CACHE / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=CACHE / "packages", show_progress=False)


if __name__ == "__main__":
    import asyncio

    try:
        asyncio.run(_install(sys.argv[1], sys.argv[2:]))
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down.
