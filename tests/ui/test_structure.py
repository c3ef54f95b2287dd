"""What keeps `ui` easy to follow, and safe across Textual's releases."""

import graphlib
import inspect
import re
from importlib import import_module

import grimp
import pytest
from textual.message_pump import MessagePump


@pytest.fixture(scope="module")
def imports():
    graph = grimp.build_graph("inspector", cache_dir=None)
    return {name: graph.find_modules_directly_imported_by(name) for name in graph.find_descendants("inspector.ui")}


def test_no_import_cycle_even_through_a_late_import(imports):
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("inspector.ui.app_context") < order.index("inspector.ui.app")


def private_names(kind):
    return set(re.findall(r"(?:self\.|def )(_[a-z]\w*)", inspect.getsource(kind)))


def test_only_one_private_name_of_textual_is_used_or_shadowed(imports):
    """test_terminal.py holds what happens if that one is renamed."""
    ours = [
        kind
        for name in imports
        for kind in vars(import_module(name)).values()
        if inspect.isclass(kind) and kind.__module__ == name and issubclass(kind, MessagePump)
    ]
    bases = {base for kind in ours for base in kind.__mro__ if base.__module__.startswith("textual")}
    theirs = {base: private_names(base) for base in bases}
    shared = {
        name for kind in ours for base in bases & set(kind.__mro__) for name in private_names(kind) & theirs[base]
    }
    assert shared == {"_handle_exception"}
