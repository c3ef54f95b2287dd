"""Replaces IP addresses so that two share as long a prefix as before. So subnets and overlaps stay what they were."""

import ipaddress
from functools import lru_cache

from inspector.queries.anonymize.key import Key

IPV4 = r"(?<![0-9])(?<![0-9]\.)(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?![0-9]|\.[0-9])"
IPV6 = r"(?<![^\W_])(?:[0-9A-Fa-f]{0,4}:){2,7}(?:(?:[0-9]{1,3}\.){3}[0-9]{1,3}|[0-9A-Fa-f]{1,4}|(?<=::))(?![^\W_])"
ADDRESS = rf"(?:{IPV4}|{IPV6})(?:/[0-9]{{1,3}}(?![^\W_]))?"

_UNCHANGED = [
    ipaddress.ip_network(each)
    for each in ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/127", "fd00:ec2::/32")
]
# A private address stays in its range, and a public one out of them.
_RANGES = _UNCHANGED + [
    ipaddress.ip_network(each)
    for each in ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fd00::/8", "fe80::/64")
]
# The beginnings of those ranges, after which the next bit stays, by the address's length.
_FIXED = {
    (each.max_prefixlen, length, int(each.network_address) >> (each.max_prefixlen - length))
    for each in _RANGES
    for length in range(each.prefixlen)
}


class Addresses:
    """Rewrites addresses. The key and the bits before it decide whether each bit is flipped."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self._flips = lru_cache(maxsize=1 << 16)(self._flips_after)

    def of(self, text: str) -> str | None:
        """For an address or a CIDR. None if it only looks like one, as a time of day does."""
        written, slash, length = text.partition("/")
        try:
            address = ipaddress.ip_address(written)
        except ValueError:
            return None
        if any(address in each for each in _UNCHANGED):
            return text
        if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
            return f"::ffff:{self.of(str(address.ipv4_mapped))}{slash}{length}"
        bits, number = address.max_prefixlen, int(address)
        changed = self._scrambled(number, bits)
        host = (1 << max(0, bits - int(length or bits))) - 1
        if host and not number & host:
            stand_in = f"{type(address)(changed & ~host)}/{length}"
            self._key.add(text, stand_in)
            return stand_in
        stand_in = str(type(address)(changed))
        self._key.add(written, stand_in)
        return f"{stand_in}{slash}{length}"

    def _scrambled(self, number: int, bits: int) -> int:
        changed = number
        for length in range(bits):
            before, in_byte = number >> (bits - length), length % 8
            if (bits, length, before) not in _FIXED:
                branch = 1 << in_byte | before & ((1 << in_byte) - 1)
                flip = self._flips(bits, length - in_byte, before >> in_byte) >> branch & 1
                changed ^= flip << (bits - 1 - length)
        return changed

    def _flips_after(self, bits: int, length: int, before: int) -> int:
        """One bit for each way in which the next byte can begin."""
        return int.from_bytes(self._key.digest(f"address {bits} {length} {before}"))
