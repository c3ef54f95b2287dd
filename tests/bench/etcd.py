"""Writing to etcd behind the API server's back, which is far cheaper than through it."""

import itertools
import json
import re
import time

import grpc

from tests.bench import fleet
from tests.bench.session import Failed

WRITE_ATTEMPTS = 5
_MAGIC = b"k8s\0"


class Etcd:
    """Each put and delete gets a revision of its own, as with the API server: watches resume by revision."""

    def __init__(self, url):
        self._channel = grpc.insecure_channel(url.removeprefix("http://"), [("grpc.enable_http_proxy", 0)])
        self._put, self._delete, self._transact = (
            self._channel.unary_unary(f"/etcdserverpb.KV/{method}") for method in ("Put", "DeleteRange", "Txn")
        )

    def close(self):
        self._channel.close()

    def write(self, pairs):
        """Put each (key, value), or delete the key if the value is None. In any order, so no key may come twice."""
        pairs = list(pairs)
        # An etcd that is short of CPU times writes out. Sending one twice does no harm.
        for _ in range(WRITE_ATTEMPTS):
            try:
                return self._write(pairs)
            except grpc.RpcError as error:
                reason = error.details()
        raise Failed(f"etcd refused the benchmark's write: {reason}")

    def _write(self, pairs):
        calls = [
            self._delete.future(_field(1, key))
            if value is None
            else self._put.future(_field(1, key) + _field(2, value))
            for key, value in pairs
        ]
        for call in calls:
            call.result()

    def load(self, pairs):
        """Many puts in each revision. Only while nothing watches."""
        pairs = iter(pairs)
        while some := list(itertools.islice(pairs, 50)):
            self._transact(b"".join(_field(2, _field(2, _field(1, key) + _field(2, value))) for key, value in some))


class Template:
    """A stored object of the node numbered NUMBER, to be copied for any node."""

    _TIME = re.compile(rb"\x08\x08[\x80-\xff]{4}[\0-\x7f]\x10\0")  # its length, the seconds, and no nanoseconds

    def __init__(self, key, value):
        self.key, self.value = key, value

    def copy(self, number, generation=0):
        """The (key, value) for that node. Another generation is another object, with its own name and UID."""
        return self.key_of(number, generation), _fill(self.value, number, generation)

    def dated_now(self):
        """With every time in it set to the present, as in an object that has just been made."""
        return Template(
            self.key, self._TIME.sub(lambda _: b"\x08\x08" + varint(int(time.time())) + b"\x10\0", self.value)
        )

    def key_of(self, number, generation):
        return _fill(self.key, number, generation)


def _fill(stored, number, generation):
    return stored.replace(fleet.NUMBER.encode(), b"%05d" % number).replace(
        fleet.GENERATION.encode(), b"%06x" % generation
    )


_FOLDERS = {"Node": "minions", "Service": "services/specs", "StorageClass": "storageclasses"}


def key_of(kind, namespace, name):
    """Where the API server keeps an object."""
    return "/".join(filter(None, ["/registry", _FOLDERS.get(kind, f"{kind.lower()}s"), namespace, name])).encode()


def as_json(item):
    """The (key, value) of an object. The server reads JSON in etcd too, although it writes protobuf."""
    return key_of(item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]), json.dumps(item).encode()


def as_protobuf(lab, api_version, kind):
    """Yields the (key, value) of each object of a kind, as the server itself would store it."""
    type_meta, token = _field(1, api_version.encode()) + _field(2, kind.encode()), None
    while token != "":
        path, accept = lab.path(kind, api_version=api_version), {"Accept": "application/vnd.kubernetes.protobuf"}
        reply = lab.open("GET", path, headers=accept, limit=5000, **{"continue": token}).data
        (_, list_meta), *items = _fields(dict(_fields(reply.removeprefix(_MAGIC)))[2])
        token = dict(_fields(list_meta)).get(3, b"").decode()
        for _, item in items:
            meta = dict(_fields(dict(_fields(item))[1]))
            yield key_of(kind, meta[3].decode(), meta[1].decode()), _MAGIC + _field(1, type_meta) + _field(2, item)


def _fields(message):
    """Yields (number, bytes) for each field of a protobuf message that is not a number."""
    at = 0

    def number():
        nonlocal at
        value = 0
        for shift in itertools.count(0, 7):
            value, at = value | (message[at] & 0x7F) << shift, at + 1
            if message[at - 1] < 0x80:
                break
        return value

    while at < len(message):
        tag, length = number(), number()
        if tag & 7 == 2:
            yield tag >> 3, message[at : at + length]
            at += length


def varint(number):
    """A protobuf number, padded to five bytes so that every value has the same length."""
    return bytes(number >> 7 * index & 0x7F | (0x80 if index < 4 else 0) for index in range(5))


def _field(number, data):
    return bytes([number << 3 | 2]) + varint(len(data)) + data
