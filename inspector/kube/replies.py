"""Decodes small replies."""

from typing import TypeVar

import msgspec

from inspector.model.errors import ClusterError

T = TypeVar("T")


def decode_reply(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise ClusterError(f"the server's answer is not that of a Kubernetes API server: {error}") from None
