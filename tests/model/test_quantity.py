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


def canonical(lab, text):
    """This field is kept to the last digit and may be negative, where a resource list is rounded to thousandths."""
    body = {"storageClassName": "any", "maximumVolumeSize": text}
    item = objects.build("storage.k8s.io/v1", "CSIStorageCapacity", "quantity", "default", body)
    path = "/apis/storage.k8s.io/v1/namespaces/default/csistoragecapacities"
    return lab.request("POST", path, item, dryRun="All")["maximumVolumeSize"]


def test_random_quantities_mean_what_the_server_makes_of_them(api_lab):
    chance = random.Random(1)
    for _ in range(600):
        fractions = ["", "", ".5", f".{chance.randrange(10**12):012}"]
        text = f"{chance.randrange(3000)}{chance.choice(fractions)}{chance.choice(SUFFIXES)}"
        assert nanos(text) is not None
        assert nanos(text) == nanos(canonical(api_lab, text))


@pytest.mark.parametrize("text", ODD)
def test_we_take_what_the_server_takes(api_lab, text):
    try:
        expected = nanos(canonical(api_lab, text))
    except ApiError as error:
        assert error.status == 400
        expected = None
    assert nanos(text) == expected


def test_values_and_rounding():
    assert [nanos(text) for text in ("1", "1k", "1Ki", "1e3", "1n")] == [NANO, 1000 * NANO, 1024 * NANO, 1000 * NANO, 1]
    assert [amount("cpu", text) for text in ("1.5", "100u", "0", None, "many")] == [1500, 1, 0, None, None]
    assert [amount("memory", text) for text in ("1.5Gi", "1500m", "1G")] == [1610612736, 2, 10**9]


@pytest.mark.parametrize("text", ["1e400", "1e99999999", "9" * 400, "10E", "9999Ei"], ids=lambda text: text[:12])
def test_a_huge_quantity_is_capped(text):
    assert (amount("memory", text), amount("memory", f"-{text}")) == (2**63 - 1, -(2**63 - 1))
