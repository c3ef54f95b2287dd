"""Finding an object by its name or address."""

from inspector.views.search import search
from tests.analysis.scenes import store_of
from tests.lab import objects


def test_an_exact_name_is_first_among_very_many_that_hold_it():
    names = [*(f"web-{number}" for number in range(1000, 2000)), "web-1"]
    store = store_of(*map(objects.node, names), *(objects.pod(name, "web-1", "shop") for name in names))
    assert [(each.what, each.name) for each in search(store, "web-1")[:2]] == [("node", "web-1"), ("pod", "shop/web-1")]
