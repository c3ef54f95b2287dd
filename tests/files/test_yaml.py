"""What we write, every reader takes the same way."""

import json

import pytest
import yaml
import yaml_rs
from hypothesis import example, given, settings
from hypothesis import strategies as st

from inspector.files.syntax.yaml_dump import dump_yaml
from inspector.files.syntax.yaml_load import load_yaml
from inspector.model.text import visible_lines

WORDS = """
y Y n off ON yes null Null ~ true False 1e3 123456e7 0o17 017 0x1f 0b1 1_000 12:30 .5 1. +1 .inf NaN 1.10
2024-01-01 2024-01-01T00:00:00Z = << - --- ... ? *a &a !a %a @a #a a: [a] {a} | > ' " \\ 100m 8Gi 1E é😀
"""
UNQUOTED = "1.10 007 1e3 1e400 0x1F 0o17 1_000 _1 +1 -0 .5 1. .inf True FALSE yes 12:30"
TRICKY = [
    *WORDS.split(),
    *["", " ", "a ", " a", "a: b", "a #b", "\t", "k" * 2000, "a b " * 99],
    *["a\n", "a\nb", "a\n\n", "\na", " a\nb", "a\n b\n", "a\n---\n#b", "a\r\n"],
    *["\x1b[31m", "\x00", "\x7f", "\x85", "\xa0", "\u2028", "\u202e", "\ufeff", "\uffff"],
]
TEXT = st.sampled_from(TRICKY) | st.text() | st.text(" \n:#-ab1.e")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(VALUES)
@example({text: text for text in TRICKY})
@example([[text] for text in TRICKY])
def test_yaml_1_1_and_1_2_readers_get_back_what_was_written(value):
    text = dump_yaml({"value": value})
    assert yaml.safe_load(text) == yaml_rs.loads(text, parse_datetime=False) == load_yaml(text) == {"value": value}
    assert visible_lines(text) == text


def test_kubectl_gets_back_what_was_written(api_lab):
    tricky = {"keys": {text: text for text in TRICKY}, "list": TRICKY}
    text = dump_yaml({"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": "a"}, "spec": tricky})
    assert json.loads(api_lab.kubectl("annotate", "--local", "-f-", "a=b", "-ojson", stdin=text))["spec"] == tricky


def test_it_reads_like_kubectl_output():
    pod = {"spec": {"containers": [{"image": "nginx:1.27", "cpu": "100m", "ports": [80]}]}, "pem": "a\nb\n", "x": {}}
    expected = (
        "spec:\n  containers:\n  - image: nginx:1.27\n    cpu: 100m\n    ports:\n    - 80\npem: |\n  a\n  b\nx: {}\n"
    )
    assert dump_yaml(pod) == expected


@pytest.mark.parametrize("word", UNQUOTED.split())
def test_an_unquoted_word_keeps_its_spelling_everywhere(word):
    text = f"a: {word} # note\n{word}: [{word}, {{b: {word}}}]\nc:\n- {word}\nd:\n  {word}\ne: |\n  x: {word}\n"
    assert load_yaml(text) == {"a": word, word: [word, {"b": word}], "c": [word], "d": word, "e": f"x: {word}\n"}


@pytest.mark.parametrize("word", UNQUOTED.split())
@pytest.mark.parametrize("form", ["{}: a", "é: {}", "a: \t{}", "a: [{}]", "a: [b,{}]", "a: {{{}: b}}", "a:\n  {}\n"])
def test_a_single_unquoted_word_keeps_its_spelling_wherever_it_stands(word, form):
    assert load_yaml(form.format(word)) == load_yaml(form.format(f'"{word}"'))
