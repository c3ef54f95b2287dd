import gzip
import io
import json
import zipfile

import pytest

from inspector.files import limits
from inspector.files.dumps.read import read_dump
from inspector.model.errors import InputError
from tests.files.samples import AS_YAML, read

NODE = "apiVersion: v1\nkind: Node\nmetadata: {name: a}\n"
DOUBLING = "".join(f"a{level}: &a{level} [*a{level - 1}, *a{level - 1}]\n" for level in range(1, 60))


def zipped(content):
    with zipfile.ZipFile(held := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner", content)
    return held.getvalue()


CASES = {
    "aliases": (lambda: f"{NODE}a0: &a0 x\n{DOUBLING}", "aliases expand"),
    "a large alias": (lambda: f"{NODE}a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]\n", "aliases expand"),
    "flow nesting": (lambda: f"{NODE}a: {'[' * 100_000}", "nested deeper"),
    "block nesting": (lambda: f"{NODE}a:\n{'- ' * 100_000}x\n", "nested deeper"),
    "json nesting": (lambda: '{"a":' * 100_000, "nested deeper"),
    "one object": (lambda: f"{NODE}a: {'x' * 40 * limits.MIB}", "one object in it is larger"),
    "a little over, in YAML": (lambda: f"{NODE}a: {'x' * 17 * limits.MIB}\n", "one object in it is larger"),
    "a little over, in JSON": (lambda: json.dumps({"kind": "Node", "a": "x" * 17 * limits.MIB}), "one object"),
    "an item in JSON": (lambda: json.dumps({"items": [{"a": "x" * 17 * limits.MIB}]}), "one object"),
    "many fields in JSON": (lambda: json.dumps({str(key): "x" * limits.MIB for key in range(17)}), "one object"),
    "an alias of itself": (lambda: f"{NODE}a: &a [*a]\n", "nested deeper"),
    "gzip": (lambda: gzip.compress(AS_YAML.encode()) + gzip.compress(b" " * 10 * limits.MIB) * 50, "expands"),
    "archives": (lambda: zipped(zipped(zipped(zipped(zipped(AS_YAML))))), "archives are nested"),
}


@pytest.mark.parametrize("case", CASES)
def test_beyond_a_limit_is_refused(tmp_path, monkeypatch, case):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE", limits.MIB)
    monkeypatch.setattr(limits, "EXPANSION_RATIO", 20)
    content, cause = CASES[case]
    with pytest.raises(InputError, match=f"dump is refused: .*{cause}.* limit"):
        read(tmp_path, content())


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge", "wb") as sparse:
        sparse.truncate(limits.INPUT_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 16 GiB"):
        read_dump([str(tmp_path / "huge")])
