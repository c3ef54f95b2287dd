"""A CSI node plugin that stages a tmpfs for each volume. It writes protobuf itself, so nothing is generated."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc

NAME = "tmpfs.lab.example"
BYTES, INODES = 4 << 20, 100
_STAGE_UNSTAGE, _VOLUME_STATS, _VOLUME_CONDITION = 1, 2, 4


def _varint(number):
    return bytes([number & 127 | 128]) + _varint(number >> 7) if number > 127 else bytes([number])


def _field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _read_varint(stream):
    byte = next(stream)
    return byte & 127 | _read_varint(stream) << 7 if byte & 128 else byte


def _strings(message):
    """The fields that have a length, by number. No request here has a number over 15, or a fixed-width field."""
    stream, fields = iter(message), {}
    for tag in stream:
        size = _read_varint(stream)
        if tag & 7 == 2:
            fields[tag >> 3] = bytes(next(stream) for _ in range(size)).decode(errors="replace")
    return fields


class Driver(grpc.GenericRpcHandler):
    """`staged` and `published` hold the paths that the kubelet chose, by volume handle."""

    def __init__(self, socket, node):
        self.staged, self.published = {}, {}
        self._socket, self._node = str(socket), node
        self._server = grpc.server(ThreadPoolExecutor(4), handlers=[self])
        self._server.add_insecure_port(f"unix://{socket}")
        self._server.start()

    def close(self):
        self._server.stop(0)

    def service(self, call):
        method = getattr(self, call.method.rpartition("/")[2], None)
        return method and grpc.unary_unary_rpc_method_handler(lambda request, _: method(_strings(request)) or b"")

    def GetInfo(self, _):
        return _field(1, "CSIPlugin") + _field(2, NAME) + _field(3, self._socket) + _field(4, "1.0.0")

    def NotifyRegistrationStatus(self, _):
        pass

    def NodeGetInfo(self, _):
        return _field(1, self._node) + _field(2, 8)

    def NodeGetCapabilities(self, _):
        abilities = (_STAGE_UNSTAGE, _VOLUME_STATS, _VOLUME_CONDITION)
        return b"".join(_field(1, _field(1, _field(1, each))) for each in abilities)

    def NodeStageVolume(self, request):
        _mount(request[3], "-t", "tmpfs", "-o", f"size={BYTES},nr_inodes={INODES}", "tmpfs")
        self.staged[request[1]] = request[3]

    def NodePublishVolume(self, request):
        _mount(request[4], "--bind", request[3])
        self.published[request[1]] = request[4]

    def NodeUnpublishVolume(self, request):
        _unmount(request[2])

    NodeUnstageVolume = NodeUnpublishVolume

    def NodeGetVolumeStats(self, request):
        found = os.statvfs(request[2])
        amounts = {1: (found.f_bavail * found.f_frsize, found.f_blocks * found.f_frsize), 2: (found.f_ffree, INODES)}
        usage = (
            _field(1, free) + _field(2, total) + _field(3, total - free) + _field(4, unit)
            for unit, (free, total) in amounts.items()
        )
        return b"".join(_field(1, each) for each in usage) + _field(2, _field(1, 0) + _field(2, "mounted"))


def _mount(target, *arguments):
    os.makedirs(target, exist_ok=True)
    if not os.path.ismount(target):
        subprocess.run(["mount", "-n", *arguments, target], check=True)


def _unmount(target):
    if os.path.ismount(target):
        subprocess.run(["umount", "-n", target], check=True)
