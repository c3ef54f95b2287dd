"""Reads a folder of manifests as the kubelet does."""

import os
import stat

import msgspec

from inspector.model.errors import InputError
from inspector.model.manifest import Manifest
from inspector.model.meta import Meta
from inspector.sources.manifests.parsing import SIZE_LIMIT, InvalidManifestError, first_document, with_pod


def read_folder(path: str, node: str) -> list[Manifest]:
    """Every regular file whose name does not begin with a dot, backups too. Like the kubelet, it also takes a file."""
    try:
        if not stat.S_ISDIR(os.stat(path).st_mode):
            paths = [path]
        else:
            paths = [os.path.join(path, name) for name in sorted(os.listdir(path), key=os.fsencode) if name[0] != "."]
    except OSError as error:
        raise InputError(f"cannot read the manifests in {path}: {error.strerror}") from None
    found = (_read_file(each, rank, node) for rank, each in enumerate(paths))
    return [manifest for manifest in found if manifest is not None]


def _read_file(path: str, rank: int, node: str) -> Manifest | None:
    blank = Manifest(Meta(os.fsencode(os.path.basename(path)).decode(errors="backslashreplace")), node, "file", rank)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return None
        with open(path, "rb") as file:
            return with_pod(blank, first_document(file.read(SIZE_LIMIT + 1)))
    except PermissionError:
        # The kubelet, which runs as root, may well read it. Calling it invalid would be a guess.
        raise InputError(f"cannot read the manifest {path}: permission denied") from None
    except OSError as error:
        return msgspec.structs.replace(blank, error=error.strerror or "unreadable")
    except InvalidManifestError as error:
        return msgspec.structs.replace(blank, error=str(error))
