"""Files as people save them."""

import gzip
import json
import re
import textwrap
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.files.dumps.read import read_dump
from inspector.files.syntax import scanner
from inspector.model import kinds
from inspector.model.coverage import State
from inspector.model.errors import InputError
from tests.files.samples import AS_JSON, AS_YAML, CLUSTER, contents, names, of_kind, read, typed_list
from tests.lab import objects

DOCUMENTS = [yaml.safe_dump(each) for each in CLUSTER]
HEAD, ITEMS, TAIL = re.fullmatch(r"(.*?items:\n)(.*\n)(kind: List.*)", AS_YAML, re.S).groups()
DESCRIBED = """$ kubectl describe node a
Name:               a
Roles:              <none>
Annotations:        kubectl.kubernetes.io/last-applied-configuration:
                      {"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}}
Capacity:
  cpu:                4
"""
FORMS = {
    "json": AS_JSON,
    "compact json": json.dumps(objects.as_list(CLUSTER)),
    "json lines": "\n".join(map(json.dumps, CLUSTER)),
    "json back to back": "".join(map(json.dumps, CLUSTER)),
    "json array": json.dumps(CLUSTER),
    "json after a marker": "--- " + AS_JSON,
    "yaml array": yaml.safe_dump(CLUSTER),
    "flow yaml": "---\n" + yaml.safe_dump(objects.as_list(CLUSTER), default_flow_style=True),
    "documents": "---\n".join(DOCUMENTS),
    "empty documents": "%YAML 1.1\n---\n---\n" + "...\n--- # next\n\n---\n".join(DOCUMENTS) + "---\n",
    "appended documents": "".join(DOCUMENTS),
    "appended lists": "".join(yaml.safe_dump(objects.as_list(part)) for part in (CLUSTER[:2], CLUSTER[2:])),
    "indented items": HEAD + textwrap.indent(ITEMS, "  ") + TAIL,
    "all indented": textwrap.indent(AS_YAML, "    "),
    "comments": "# saved\n" + AS_YAML.replace("\n- ", "\n# item\n\n- ").replace("items:", "items: # all"),
    "no last newline": AS_YAML.rstrip(),
    "byte order mark": "\ufeff" + AS_YAML,
    "joined marks": "".join("\ufeff---\n" + each for each in DOCUMENTS),
    "crlf": AS_YAML.replace("\n", "\r\n"),
    "powershell": AS_YAML.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": AS_JSON.encode("utf-16-be"),
    "gzip": gzip.compress(AS_YAML.encode()),
    "fence": f"Here it is:\n\n```yaml\n{AS_YAML}```\nThanks!\n",
    "prompts": f"[me@host ~]$ kubectl get all -o yaml\nWarning: v1 X is deprecated: use Y\n{AS_YAML}me@host:~$ ",
    "klog": f"E0102 03:04:05.678 1 memcache.go:265] no group: x\nPS C:\\> kubectl get\n{AS_JSON}\nPS C:\\> ",
    "a stray last line": AS_YAML + "Done in 3 s\n",
    "no kinds": json.dumps([{key: each[key] for key in each if key not in ("kind", "apiVersion")} for each in CLUSTER]),
    "kind in lower case": AS_YAML.replace("\n  kind: Node\n", "\n  kind: node\n"),
    "unquoted": re.sub(r": '([^'\n]+)'\n", r": \1\n", AS_YAML),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("chunk", [61, 1 << 18])
def test_every_form_gives_the_same(tmp_path, monkeypatch, form, chunk):
    clean = read(tmp_path, AS_YAML)
    monkeypatch.setattr(scanner, "_CHUNK", chunk)
    dump = read(tmp_path, FORMS[form])
    assert names(clean) == ["db", "dns"]
    assert (contents(dump), dump.coverage, dump.captured_at) == (contents(clean), clean.coverage, clean.captured_at)
    assert bool(dump.notices) == (form in ("fence", "prompts", "klog", "a stray last line"))
    assert not dump.damage


def test_whole_objects_are_kept(tmp_path):
    assert read(tmp_path, AS_YAML).held[kinds.PODS].raw("shop/db") == of_kind("Pod")[0]


def test_aliases_and_merges_reach_across_items(tmp_path):
    text = """
        apiVersion: v1
        kind: List
        items:
        - {apiVersion: v1, kind: Node, metadata: {name: first}}
        - &node
          apiVersion: v1
          kind: Node
          metadata: {name: a}
          spec: {providerID: one}
        - <<: *node
          metadata: {name: b}
    """
    nodes = read(tmp_path, textwrap.dedent(text)).objects(kinds.NODES)
    assert [(node.name, node.spec.provider_id) for node in nodes] == [("first", ""), ("a", "one"), ("b", "one")]


def test_items_take_their_kind_from_a_list_that_names_it_last(tmp_path):
    text = yaml.safe_dump(json.loads(typed_list("Node", of_kind("Node"))))
    assert text.index("kind: NodeList") > text.index("items:")
    assert read(tmp_path, text).held[kinds.NODES].raw("a") == of_kind("Node")[0]


def test_what_is_skipped_is_counted_and_named(tmp_path):
    others = [objects.build("longhorn.io/v1beta1", "Node", "c"), objects.build("v1", "Secret", "s", "shop"), {"a": 1}]
    dump = read(tmp_path, "$ kubectl get\nsecond line\n" + yaml.safe_dump_all([*CLUSTER, *others]))
    assert names(dump, kinds.NODES) == ["a", "b"]
    assert dump.notices[0] == "Skipped 2 objects of kinds that are not shown: 1 Node.longhorn.io, 1 Secret"
    assert dump.notices[1].startswith("Skipped 1 document that is no Kubernetes object")
    assert dump.notices[2] == f"Skipped 2 lines that are neither YAML nor JSON: {tmp_path}/dump, line 1"


def test_an_odd_pod_leaves_only_its_node_unknown(tmp_path):
    odd = objects.pod("odd", "b") | {"status": "none"}
    dump = read(tmp_path, json.dumps([*CLUSTER, odd]))
    assert "Pod default/odd" in dump.notices[0]
    assert [dump.coverage[kinds.PODS].covers_node(node) for node in "ab"] == [True, False]


def test_a_damaged_item_is_named_by_its_line_and_its_kind_is_partial(tmp_path):
    text = AS_YAML.replace("    name: dns\n", "    name: dns: x\n")
    dump = read(tmp_path, text)
    assert f"line {text.splitlines().index('    name: dns: x') + 1}: YAML syntax error" in dump.notices[0]
    assert (names(dump), dump.coverage[kinds.PODS].state) == (["db"], State.PARTIAL)


def test_an_item_whose_kind_is_damaged_may_have_been_of_any_kind(tmp_path):
    dump = read(tmp_path, AS_YAML.replace("\n  kind: Lease\n", "\n\tkind: Lease\n", 1))
    assert (names(dump, kinds.LEASES), dump.coverage[kinds.LEASES].state) == (["b"], State.PARTIAL)


def test_an_item_that_a_stray_line_cuts_in_two_is_not_shown_halved(tmp_path):
    dump = read(tmp_path, AS_YAML.replace("    name: dns\n", "    name: dns\nstray\n"))
    assert (names(dump), dump.coverage[kinds.PODS].state) == (["db"], State.PARTIAL)


@pytest.mark.parametrize("text", [AS_YAML, AS_JSON], ids=["yaml", "json"])
def test_a_cut_list_is_partial(tmp_path, text):
    dump = read(tmp_path, text[: text.index("dns") + 60])
    assert "truncated" in dump.notices[0]
    assert (names(dump), dump.coverage[kinds.PODS].state) == (["db"], State.PARTIAL)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        ("NAME   STATUS\na      Ready\n", "2 lines that are neither YAML nor JSON"),
        ("kind: Node\nmetadata:\n  name: a\n labels: {}\n", "line 4: YAML syntax error"),
        ("kind: Node\nmetadata:\n  name: a\n  name: b\n", "line 1: YAML syntax error: a key appears twice"),
        ('{\n"kind": "Node",\n"metadata": {"name" "a"}\n}', "line 3: JSON syntax error"),
        ("apiVersion: v1\nkind: Service\nmetadata: {name: a}\n", "1 Service"),
        ("apiVersion: v1\nkind: List\nitems: []\n", "holds no nodes"),
        (gzip.compress(AS_YAML.encode())[:100], "truncated"),
        (AS_YAML.encode("cp1252"), r"line \d+: it is not UTF-8 or UTF-16 text"),
        (AS_JSON.encode("cp1252"), r"line \d+: it is not UTF-8 or UTF-16 text"),
        (AS_YAML.replace("  ", "\xa0 "), "no-break spaces"),
        (AS_YAML.replace(": ", ":\xa0"), "no-break spaces"),
        (AS_JSON.replace("  ", "\xa0 "), "no-break spaces"),
        ("kind: Node\nmetadata: {name: a}\n\0\0spec: {}\n", "line 3: .*NUL"),
        (DESCRIBED, "the text of kubectl describe.*kubectl get nodes,"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_nothing_usable_names_the_file_and_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"{tmp_path}/dump.*{cause}"):
        read(tmp_path, content)


def test_a_missing_path_is_refused_even_beside_a_good_one(tmp_path):
    read(tmp_path, AS_YAML)
    with pytest.raises(InputError, match="absent: No such file"):
        read_dump([str(tmp_path / "dump"), str(tmp_path / "absent")])


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_damage_gives_a_result_or_a_clear_error(tmp_path_factory, data):
    form = FORMS[data.draw(st.sampled_from(sorted(FORMS)))]
    content = bytearray(form if isinstance(form, bytes) else form.encode())
    junk = st.binary(max_size=4) | st.sampled_from([b"\n- ", b"null", b"{", b"[", b'"', b"&a ", b"*a", b": ", b"\n"])
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(content)))
        content[start : start + data.draw(st.sampled_from([0, 1, 30, 100_000]))] = data.draw(junk)
    try:
        dump = read(tmp_path_factory.getbasetemp(), bytes(content))
    except InputError as error:
        assert "/dump" in str(error)
    else:
        for held in dump.held.values():
            assert len(list(held.raw_objects())) == len(held.objects)


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump], ids=["json", "yaml"])
def test_a_no_break_space_in_a_value_stays(tmp_path, write):
    event = objects.event(of_kind("Node")[0], "Full", "5\xa0GB\n\xa0left")
    text = write(event, ensure_ascii=False) if write is json.dumps else write(event, allow_unicode=True)
    assert "\xa0" in text
    assert [each.message for each in read(tmp_path, text).objects(kinds.EVENTS)] == ["5\xa0GB\n\xa0left"]


def test_a_container_log_may_hold_any_bytes(tmp_path):
    log = b"\n==== START logs for container c of pod a/b ====\ncaf\xe9\n==== END logs for container c of pod a/b ====\n"
    dump = read(tmp_path, AS_JSON.encode() + log)
    assert (names(dump), dump.damage) == (["db", "dns"], [])


@pytest.mark.parametrize("text", [AS_YAML, AS_JSON], ids=["yaml", "json"])
def test_a_list_whose_top_is_missing_is_never_complete(tmp_path, text):
    lines = text.splitlines(keepends=True)
    first_pod = next(number for number, line in enumerate(lines) if re.search(r'kind"?: "?Pod\b', line))
    for lost in range(2, first_pod + 60):
        dump = read(tmp_path, "".join(lines[lost:]))
        assert dump.damage, lost
        assert not any(dump.coverage[kind].whole for kind in kinds.CORE_KINDS), lost


def test_documents_whose_top_is_missing_are_partial(tmp_path):
    text = "---\n".join(DOCUMENTS[4:])
    dump = read(tmp_path, text[text.index("  name: db") :])
    assert (names(dump), dump.coverage[kinds.PODS].state, len(dump.damage)) == (["dns"], State.PARTIAL, 1)


@pytest.mark.parametrize("after", ["", "$ exit\n", "---\n" + DOCUMENTS[0]])
def test_a_list_that_is_cut_between_items_is_partial_whatever_follows(tmp_path, after):
    dump = read(tmp_path, AS_YAML[: AS_YAML.rindex("- apiVersion")] + after)
    assert [(each.file, each.cause[:9]) for each in dump.damage] == [(f"{tmp_path}/dump", "truncated")]
    assert dump.coverage[kinds.PODS].state is State.PARTIAL


def test_the_first_page_of_a_plain_list_is_partial(tmp_path):
    page = objects.as_list(CLUSTER) | {"metadata": {"continue": "more"}}
    assert read(tmp_path, json.dumps(page)).coverage[kinds.PODS].state is State.PARTIAL


@pytest.mark.parametrize("kind", [kinds.NODES, kinds.LEASES, kinds.ATTACHMENTS], ids=str)
def test_an_unreadable_object_leaves_only_its_node_unknown(tmp_path, kind):
    unreadable = objects.merge(of_kind(kind.kind)[0], {"metadata": {"creationTimestamp": "soon"}})
    items = [unreadable if each is of_kind(kind.kind)[0] else each for each in CLUSTER]
    coverage = read(tmp_path, json.dumps([*items, objects.attachment("logs", "b")])).coverage[kind]
    assert [coverage.covers_node(node) for node in "ab"] == [False, True]


@pytest.mark.parametrize("stray", ["Saved 9 objects", "  done", "$ ls", "saved: a: b", "objects: 3", "[1]+ Done", '"'])
def test_a_snapshot_with_a_stray_line_after_it_is_whole(tmp_path, stray):
    snapshot = Path(__file__).with_name("version-1.yaml").read_text()
    clean, dump = read(tmp_path, snapshot), read(tmp_path, f"{snapshot}{stray}\n")
    assert (contents(dump), dump.coverage, dump.damage) == (contents(clean), clean.coverage, [])
