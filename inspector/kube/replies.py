"""Decodes small replies."""

from typing import TypeVar

import msgspec

from inspector.model.errors import ClusterError
from inspector.model.json_text import at_any_depth

T = TypeVar("T")


def decode_reply(body: bytes, shape: type[T]) -> T:
    try:
        return at_any_depth(msgspec.json.Decoder(shape).decode, body)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise ClusterError(f"the server's answer is not that of a Kubernetes API server: {error}") from None
