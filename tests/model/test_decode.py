from datetime import UTC, datetime

import pytest

from inspector.model.decode import UndecodableObjectError, decode_object, to_raw
from inspector.model.kinds import CSI_DRIVERS, NODES, PODS, kind_of
from inspector.model.text import visible
from inspector.model.units import duration, rfc3339, size
from tests.lab import objects


def test_what_people_write_is_understood():
    metadata = {
        "name": 7,
        "labels": {"a": True, "b": 1, "c": None, "d": "yes"},
        "creationTimestamp": "2026-01-02 03:04:05",
    }
    node = decode_object(NODES, {"metadata": metadata, "spec": {"taints": None}, "status": {"capacity": {"cpu": 0.5}}})
    assert (node.name, node.metadata.labels) == ("7", {"a": "true", "b": "1", "c": "", "d": "yes"})
    assert node.metadata.creation_timestamp == datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert (node.spec.taints, node.status.capacity) == ((), {"cpu": "0.5"})


@pytest.mark.parametrize(("word", "value"), [("yes", True), ("On", True), ("Y", True), ("NO", False), ("off", False)])
def test_yaml_1_1_booleans(word, value):
    driver = decode_object(CSI_DRIVERS, {"metadata": {"name": "a"}, "spec": {"attachRequired": word}})
    assert driver.spec.attach_required is value


def test_an_odd_object_is_named_and_its_values_are_not():
    with pytest.raises(UndecodableObjectError, match=r"Pod shop/a: .*spec\.containers") as caught:
        decode_object(PODS, {"metadata": {"name": "a", "namespace": "shop"}, "spec": {"containers": "hunter2"}})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("whole", [None, [], {}, {"metadata": None}, {"metadata": {"name": ""}}])
def test_what_has_no_name_is_odd(whole):
    with pytest.raises(UndecodableObjectError):
        decode_object(NODES, whole)


def test_what_is_kept_survives_a_round_trip():
    pod = decode_object(
        PODS, objects.pod("a", "n", claims=["c"], volumes=[{"name": "v", "emptyDir": {}}], deleting=True)
    )
    assert decode_object(PODS, to_raw(PODS, pod)) == pod


def test_the_group_tells_kinds_apart():
    nodes = [{"apiVersion": version, "kind": "Node"} for version in ("v1", "longhorn.io/v1beta2")]
    assert list(map(kind_of, nodes)) == [NODES, None]


def test_ages_read_as_in_kubectl():
    seconds = (-5, 119, 120, 599, 600, 10799, 10860, 28800, 172799, 176400, 691200, 63158400, None)
    assert " ".join(map(duration, seconds)) == "0s 119s 2m 9m59s 10m 179m 3h1m 8h 47h 2d1h 8d 2y1d ?"


def test_sizes():
    assert " ".join(map(size, (0, 1023, 1024, 3 * 2**29, 10 * 2**30, None))) == "0 1023 1Ki 1.5Gi 10Gi ?"


@pytest.mark.parametrize("text", ["0001-01-01T00:00:00Z", "0001-01-01T00:00:00+05:00", "9999-12-31T23:59:59-05:00"])
def test_times_at_the_ends_of_the_calendar_can_be_printed(text):
    time = datetime.fromisoformat(text)
    assert rfc3339(time)[:4] == rfc3339(time.timestamp())[:4] == text[:4]


def test_hidden_characters_are_spelled_out():
    assert visible("a\x1b[2J\n\x9b\u202e\ud800 é [b]") == r"a\x1b[2J\n\x9b\u202e\ud800 é [b]"


def test_only_the_token_volume_is_left_out():
    volumes = [
        {"name": "kube-api-access-x7k2p", "projected": {"sources": []}},
        {"name": "kube-api-access-data", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "config", "configMap": {"name": "config"}},
    ]
    for given in (volumes, volumes[::-1]):
        kept = decode_object(PODS, objects.pod("a", volumes=given)).spec.volumes
        assert {each.name for each in kept} == {"kube-api-access-data", "config"}
