import pytest

from inspector.model.errors import InputError
from inspector.model.selectors import parse_selector, selects
from tests.lab import objects
from tests.lab.client import ApiError

LABELS = [{}, {"a": ""}, {"a": "1"}, {"a": "x", "b": "y"}, {"a": "10", "example.com/b": "in"}]
SELECTORS = [
    *(
        "a",
        "!a",
        "! a",
        "a=",
        "a!=",
        "a=x",
        "a==x",
        "a = x",
        "a!=x",
        "a,b",
        "a=x,b!=y",
        "a>1",
        "a<10",
        "example.com/b=in",
    ),
    *("a in (x,1)", "a in(x)", "a notin (x, 1)", "a in ()", "a in (x,)", "a in (x,1),!b", "a notin (1),a in (1,10)"),
    *("a,", ",", "=x", "a=x=y", "a in x", "a in (x", "a b", "!a=x", "a>x", "a>", "a=x y", "a in (x y)", "a=é", "a/b/c"),
    *("a=-x", "a-=x"),
]


def test_selectors_choose_what_the_server_chooses(api_lab, api_scope):
    nodes = {api_scope.name(index): labels for index, labels in enumerate(LABELS)}
    api_scope.create(objects.node(name, labels=labels) for name, labels in nodes.items())

    def theirs(text):
        try:
            found = api_lab.list("nodes", labelSelector=f"{api_scope.selector},{text}")
        except ApiError:
            return "refused"
        return {each["metadata"]["name"] for each in found}

    def ours(text):
        try:
            selector = parse_selector(text)
        except InputError:
            return "refused"
        return {name for name, labels in nodes.items() if selects(selector, labels)}

    assert [(text, ours(text)) for text in SELECTORS if ours(text) != theirs(text)] == []


def test_a_mistake_is_named():
    with pytest.raises(InputError, match="'zone b' in the selector 'a=1,zone b'"):
        parse_selector("a=1,zone b")
