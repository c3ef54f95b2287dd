"""Writing to etcd behind the API server's back, which is far cheaper than through it."""

import hashlib
import random
import re
import time
import uuid
from base64 import b64decode, b64encode

import grpc
import urllib3

from tests.bench import sample
from tests.bench.session import Failed
from tests.lab import objects

WRITE_ATTEMPTS = 5


class Etcd:
    """Each put and delete gets a revision of its own, as with the API server: watches resume by revision."""

    def __init__(self, url):
        self._url = url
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
        """Many puts in one revision. Only while nothing watches."""
        self._transact(b"".join(_field(2, _field(2, _field(1, key) + _field(2, value))) for key, value in pairs))

    def read_sample(self):
        """The stored form of the sample's objects, by key."""
        everything = {"key": b64encode(b"/registry/").decode(), "range_end": b64encode(b"/registry0").decode()}
        reply = urllib3.request("POST", f"{self._url}/v3/kv/range", json=everything).json()
        stored = {b64decode(pair["key"]): b64decode(pair["value"]) for pair in reply["kvs"]}
        return {key: value for key, value in stored.items() if sample.NUMBER.encode() in value}


class Template:
    """A stored object of the sample node, to be copied for any node."""

    _FIXED = (sample.NUMBER, sample.GROUP, sample.GENERATION, sample.ZONE, sample.SUBNET, sample.DIGEST)
    _UID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    _PLACEHOLDER = re.compile(f"({'|'.join(map(re.escape, _FIXED))}|{_UID}|csi-[0-9a-f]{{64}})".encode())
    _TIME = re.compile(rb"\x08\x08[\x80-\xff]{4}[\0-\x7f]\x10\0")  # its length, the seconds, and no nanoseconds

    def __init__(self, key, value):
        self.key, self.value = key, value
        self._parts = [self._PLACEHOLDER.split(key), self._PLACEHOLDER.split(value)]

    def copy(self, number, generation=0):
        """The (key, value) for that node. Another generation is another object, with its own name and UID."""
        return tuple(_fill(parts, number, generation) for parts in self._parts)

    def dated_now(self):
        """With every time in it set to the present, as in an object that has just been made."""
        return Template(
            self.key, self._TIME.sub(lambda _: b"\x08\x08" + varint(int(time.time())) + b"\x10\0", self.value)
        )

    def key_of(self, number, generation):
        return _fill(self._parts[0], number, generation)


def _fill(parts, number, generation):
    filled, placeholders = list(parts), parts[1::2]
    replacements = {each: _replacement(each.decode(), number, generation).encode() for each in set(placeholders)}
    filled[1::2] = map(replacements.get, placeholders)
    return b"".join(filled)


_ATTACHMENTS = {objects.attachment_name(sample.volume_name(slot), sample.NODE): slot for slot in range(sample.VOLUMES)}


def _replacement(placeholder, number, generation):
    match placeholder:
        case sample.NUMBER:
            return f"{number:05}"
        case sample.GROUP:
            return f"{number // 10:04}"
        case sample.GENERATION:
            return f"{generation:06x}"
        case sample.ZONE:
            return "zone-" + "abc"[number % 3]
        case sample.SUBNET:
            return f"{100 + number // 150}.{100 + number % 150}"
        case sample.DIGEST:
            return random.randbytes(32).hex()
    if placeholder in _ATTACHMENTS:
        volume = sample.volume_name(_ATTACHMENTS[placeholder], f"{number:05}")
        return objects.attachment_name(volume, sample.node_name(number))
    # A UID. References to it, in other objects, get the same replacement. Version 5 marks a ReplicaSet's.
    seed = number // 10 if placeholder[14] == "5" else (number, generation)
    return str(uuid.UUID(bytes=hashlib.sha256(f"{placeholder}{seed}".encode()).digest()[:16]))


def varint(number):
    """A protobuf number, padded to five bytes so that every value has the same length."""
    return bytes(number >> 7 * index & 0x7F | (0x80 if index < 4 else 0) for index in range(5))


def _field(number, data):
    return bytes([number << 3 | 2]) + varint(len(data)) + data
