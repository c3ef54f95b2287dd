"""containerd, runc and busybox from Debian's packages, unpacked but not installed, and an image made of busybox."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.lab import programs

PACKAGES = ("containerd", "runc", "busybox-static")
IMAGE = "localhost/busybox:lab"
_TOOLS = ("sh", "sleep", "echo", "seq", "dd", "touch", "yes", "head", "usleep")


def unpack():
    """The root of the unpacked packages. The first call needs the network, so it is made outside the namespaces."""
    root = programs.CACHE / "programs" / "container-runtime"
    with programs.locked(root.with_suffix(".lock")):
        if not (root / ".complete").exists():
            with tempfile.TemporaryDirectory() as folder:
                try:
                    subprocess.run(["apt-get", "download", *PACKAGES], cwd=folder, check=True, capture_output=True)
                except (OSError, subprocess.CalledProcessError) as error:
                    raise programs.Unavailable(f"needs Debian's packages, and apt-get update: {error}") from None
                for package in Path(folder).glob("*.deb"):
                    subprocess.run(["dpkg", "-x", package, root], check=True)
            (root / ".complete").touch()
    return root


def write_image(root, path):
    """A docker-archive. Its default command makes it the sandbox's image too."""
    busybox = next(each for each in (root / "bin/busybox", root / "usr/bin/busybox") if each.exists())
    layer = _tar({"bin/busybox": busybox.read_bytes()}, {f"bin/{tool}": "busybox" for tool in _TOOLS})
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    files = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    path.write_bytes(_tar(files | {"layer.tar": layer}, {}))


def _tar(files, links):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
        for name, target in links.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return data.getvalue()
