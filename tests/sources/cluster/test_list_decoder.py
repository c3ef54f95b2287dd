"""The streaming decoder equals a plain parse, however the text is laid out and cut."""

import json
import random

import msgspec
import pytest

from inspector.model.decode import parse_raw
from inspector.model.kinds import PODS
from inspector.model.pod import Pod
from inspector.sources.cluster.codecs import RawCodec, StructCodec
from inspector.sources.cluster.list_decoder import BadListError, CutListError, ListDecoder
from inspector.sources.cluster.watch import WatchDecoder

LOOKALIKES = ['},{"metadata":{', '"items":[', "}]}", "\\", '\\"', '"', "},{", "]", "\n", "é☃😀", "}, {", ',{"']


def text(rng):
    return "".join(rng.choices([*LOOKALIKES, "plain"], k=rng.randrange(5)))


def pod(rng, number, depth=0):
    nested = [pod(rng, 0, depth + 1) for _ in range(rng.randrange(4))] if depth < 2 and rng.random() < 0.4 else []
    return {
        "metadata": {"name": f"p{number}", "namespace": "n", "labels": {text(rng): text(rng)}},
        "spec": {"nodeName": text(rng), "containers": [{"name": text(rng)} for _ in range(rng.randrange(3))]},
        "status": {"reason": text(rng) * rng.choice([1, 1, 1, 60])},
        "items": nested,  # an unknown field whose elements look just like items
    }


def shuffled(rng, value):
    if isinstance(value, list):
        return [shuffled(rng, item) for item in value]
    if isinstance(value, dict):
        return {key: shuffled(rng, value[key]) for key in rng.sample(list(value), len(value))}
    return value


def chunked(rng, data):
    largest, start = rng.choice([1, 7, 300, 100_000]), 0
    while start < len(data):
        end = start + rng.randint(1, largest)
        yield data[start:end]
        start = end


def decode(chunks, window=256, codec=None):
    decoder = ListDecoder(lambda array: (codec or StructCodec(PODS)).array(array, "v1"), window)
    return list(decoder.batches(chunks)), decoder.metadata


def objects(batches):
    return [found for batch in batches for found in batch.objects]


def listing(items):
    return json.dumps({"metadata": {"resourceVersion": "7"}, "items": items}).encode()


@pytest.mark.parametrize("first_seed", range(0, 160, 40))
def test_equals_a_plain_parse(first_seed):
    for seed in range(first_seed, first_seed + 40):
        rng = random.Random(seed)
        document = {
            "kind": "PodList",
            "other": {"items": [{"metadata": {"name": "decoy"}}], 'x"items': []},
            "metadata": {"resourceVersion": str(seed), "continue": text(rng)},
            "items": [pod(rng, number) for number in range(rng.randrange(25))],
            "more": [{"metadata": {"name": "decoy"}}] * rng.randrange(20),
        }
        layout = rng.choice([{"separators": (",", ":")}, {}, {"indent": 2}, {"indent": "\t"}, {"indent": 40}])
        laid_out = shuffled(rng, document) if rng.random() < 0.6 else document
        data = json.dumps(laid_out, ensure_ascii=rng.random() < 0.5, **layout).encode()
        window = rng.choice([1, 50, 700, 5000, 10**6])

        batches, metadata = decode(chunked(rng, data), window)
        assert objects(batches) == msgspec.convert(document["items"], list[Pod]), seed
        assert (metadata.resource_version, metadata.token) == (str(seed), document["metadata"]["continue"]), seed

        batches, _ = decode(chunked(rng, data), window, RawCodec(PODS))
        typed = [{"apiVersion": "v1", "kind": "Pod", **item} for item in document["items"]]
        assert [json.loads(found.json) for found in objects(batches)] == typed, seed


def test_no_call_sees_much_more_than_a_window_even_if_all_arrives_at_once():
    data = listing([{"metadata": {"name": f"p{number}"}} for number in range(5000)])
    batches, _ = decode([data], window=1000)
    assert len(objects(batches)) == 5000
    assert max(len(batch.objects) for batch in batches) < 40


def test_a_list_cut_anywhere_is_never_taken_for_whole():
    rng = random.Random(1)
    data = listing([pod(rng, number, depth=2) for number in range(4)])
    for end in range(1, len(data)):
        with pytest.raises(CutListError):
            decode([data[:end]])


@pytest.mark.parametrize("reply", [b"", b"<html>Sign in</html>", b'{"kind":"Status"}', b"[]", b'{"items":3}'])
def test_other_replies_are_not_empty_lists(reply):
    with pytest.raises(BadListError):
        decode([reply])


def test_null_items_are_an_empty_list():
    assert objects(decode([b'{"items":null}'])[0]) == []


@pytest.mark.parametrize("window", [30, 10**6])
def test_an_odd_object_costs_only_itself(window):
    items = [
        {"metadata": {"name": "nulls", "labels": None}},
        {"metadata": {"name": "odd", "namespace": "n"}, "spec": {"containers": 5}},
        {"metadata": {}},
        None,
        {"metadata": {"name": "bytes", "labels": {"a": "BAD"}}},
    ]
    batches, _ = decode([listing(items).replace(b"BAD", b"\xff")], window)
    assert [found.name for found in objects(batches)] == ["nulls", "bytes"]
    assert [odd.key for batch in batches for odd in batch.undecodable] == ["n/odd", "", ""]


@pytest.mark.parametrize("window", [256, 1 << 20])
def test_one_deeply_nested_object_spoils_no_list_or_watch(window):
    nested = "[" * 20_000 + '"]}"' + "]" * 20_000
    items = [
        f'{{"metadata":{{"name":"{name}"}},"free":{nested if name == "b" else 1},"spec":{{"nodeName":"n"}}}}'
        for name in "abc"
    ]
    listed = [f'{{"items":[{",".join(items)}]}}'.encode()]
    pods = [pod for batch in decode(listed, window)[0] for pod in batch.objects]
    assert [(pod.name, pod.spec.node_name) for pod in pods] == [(name, "n") for name in "abc"]

    wholes = [parse_raw(each.json) for batch in decode(listed, window, RawCodec(PODS))[0] for each in batch.objects]
    assert ["nested too deeply" in str(whole) for whole in wholes] == [False, True, False]

    lines = "".join(f'{{"type":"ADDED","object":{item}}}\n' for item in items)
    assert [run.objects for run in WatchDecoder(StructCodec(PODS), "v1").feed(lines.encode()).runs] == [pods]
