"""Quantities against the real server, which answers with the canonical form of what it understood."""

import random

import pytest

from inspector.model.quantity import NANO, amount, nanos
from tests.lab import objects
from tests.lab.client import ApiError

SUFFIXES = ["", "n", "u", "m", "k", "M", "G", "T", "P", "Ki", "Mi", "Gi", "Ti", "Pi", "e3", "E2", "e-3", "e+1", "e-12"]
# The server also reads a bare sign or suffix as 0, but never writes one.
ODD = [
    "1.",
    ".5",
    "+1",
    "-1.5Gi",
    "0.0000000001",
    "007",
    "1E",
    "8Ei",
    "9Ei",
    "0e0",
    " 1",
    "1e",
    "1K",
    "1ki",
    "1KiB",
    "1 Gi",
]
ODD += ["1.2.3", "1e1.5", "0x10", "1_000", "\u0661", "--1", "1mi", "NaN"]


def canonical(lab, texts):
    """A ResourceSlice's capacities are kept to the last digit, where a resource list is rounded to thousandths."""
    capacity = {f"q{index}": {"value": text} for index, text in enumerate(texts)}
    spec = {
        "driver": "d.example.com",
        "allNodes": True,
        "pool": {"name": "p", "generation": 1, "resourceSliceCount": 1},
    }
    body = {"spec": spec | {"devices": [{"name": "d", "capacity": capacity}]}}
    item = objects.build("resource.k8s.io/v1", "ResourceSlice", "quantities", body=body)
    reply = lab.request("POST", "/apis/resource.k8s.io/v1/resourceslices", item, dryRun="All")
    return [reply["spec"]["devices"][0]["capacity"][name]["value"] for name in capacity]


def test_random_quantities_mean_what_the_server_makes_of_them(api_lab):
    chance = random.Random(1)
    for _ in range(20):
        fractions = ["", "", ".5", f".{chance.randrange(10**12):012}"]
        texts = [f"{chance.randrange(3000)}{chance.choice(fractions)}{chance.choice(SUFFIXES)}" for _ in range(30)]
        ours = [nanos(text) for text in texts]
        assert None not in ours
        assert ours == [nanos(text) for text in canonical(api_lab, texts)]


@pytest.mark.parametrize("text", ODD)
def test_we_take_what_the_server_takes(api_lab, text):
    try:
        expected = nanos(canonical(api_lab, [text])[0])
    except ApiError as error:
        assert error.status == 400
        expected = None
    assert nanos(text) == expected


def test_values_and_rounding():
    assert [nanos(text) for text in ("1", "1k", "1Ki", "1e3", "1n")] == [NANO, 1000 * NANO, 1024 * NANO, 1000 * NANO, 1]
    assert [amount("cpu", text) for text in ("1.5", "100u", "0", None, "many")] == [1500, 1, 0, None, None]
    assert [amount("memory", text) for text in ("1.5Gi", "1500m", "1G")] == [1610612736, 2, 10**9]
