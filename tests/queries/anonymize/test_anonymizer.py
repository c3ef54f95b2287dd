"""What the analysis derives from names and values survives, and the key is safe to keep."""

import ipaddress
import random
import string

import pytest

from inspector.analysis.errors.known import all_errors, matching_errors
from inspector.analysis.nodes.agents import Role, role_of
from inspector.model import kinds
from inspector.model.backing import backing_of_pv
from inspector.model.decode import decode_object
from inspector.model.errors import InputError
from inspector.queries.anonymize.anonymizer import Anonymizer
from inspector.queries.anonymize.key import Key
from inspector.queries.anonymize.reveal import reveal
from inspector.views.cells import natural


@pytest.fixture
def path(tmp_path):
    return tmp_path / "key"


@pytest.fixture
def anonymizer(path):
    return Anonymizer(str(path), "-")


def sentence(anonymizer, text):
    return anonymizer.texts(lambda replaced: replaced(text))


def test_names_keep_their_order_also_when_they_come_later(anonymizer):
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(2000)]
    names = ["kube-system", "default", "web", "web-2", "web-10", "webapp", "db9", "db10", *words]
    anonymizer.names(names[:-200])
    for name in names[-200:]:
        anonymizer.names([name])
    for order in (str, natural):
        assert anonymizer.names(sorted(names, key=order)) == sorted(anonymizer.names(names), key=order)


def test_numbers_compare_as_before(anonymizer):
    numbers = ["8", "81920", "123456", "123457", "999999", "123456789012"]
    replaced = anonymizer.names(numbers)
    assert sorted(replaced, key=int) == replaced
    assert replaced[:2] == numbers[:2]
    assert numbers[-1] not in replaced


@pytest.mark.parametrize(
    "texts", [("10.4.0.0/16", "10.4.7.0/24", "10.5.0.0/24"), ("fd12::/48", "fd12::/64", "fd13::/64")]
)
def test_ranges_overlap_as_before(anonymizer, texts):
    wide, inside, apart = map(ipaddress.ip_network, anonymizer.names(texts))
    (address,) = anonymizer.names([str(ipaddress.ip_network(texts[1])[9])])
    assert inside.subnet_of(wide)
    assert not apart.overlaps(wide)
    assert ipaddress.ip_address(address) in inside
    assert wide.is_private


@pytest.mark.parametrize(
    ("text", "gone"),
    [
        ("dial tcp 52.14.7.9:443: i/o timeout", "52.14.7.9"),
        ("dial tcp [2001:db8::17]:443: i/o timeout", "db8"),
        ("no route to 2001:db8:1:2::/64.", "db8"),
        ("link 0a:58:ac:1f:22:07 is down", "ac:1f"),
        ("node ip-10-20-30-40.ec2.internal is gone", "10-20-30-40"),
        ("arn:aws:iam::123456789012:role/x may not", "123456789012"),
        ("account 123456789012 may not", "123456789012"),
        ('Failed to pull image "registry.initech.com/team/api:1.2"', "team"),
        ('secret "database" not found', "database"),
        ("ask jürgen@initech.de or 山田", "rgen"),
        ("failed:\\ninitech is down", "initech"),
        ("had untolerated taint {node-role.kubernetes.io/storage: }", "storage"),
        ("could not attach vol-0a1b2c3d4e5f67890 at 09:30:00", "1b2c3d"),
    ],
)
def test_free_text_fails_safe_and_can_be_read_back(anonymizer, path, text, gone):
    replaced = sentence(anonymizer, text)
    assert gone not in replaced
    assert reveal(replaced, Key.read(path))[0] == text


def test_an_ordinary_word_is_replaced_where_it_is_a_name(anonymizer):
    anonymizer.note_names(["storage"])
    (name,) = anonymizer.names(["storage"])
    text = "In namespace {0} the pod {0}/coredns has too little ephemeral storage left"
    assert sentence(anonymizer, text.format("storage")) == text.format(name)


def test_every_known_error_is_still_known(anonymizer):
    cases = [
        (f"initech-1: {phrase.replace(' * ', ' initech ')} (initech)", error)
        for error in all_errors().values()
        for phrase in error.phrases
    ]
    replaced = anonymizer.texts(lambda rewrite: [rewrite(text) for text, _ in cases])
    for (text, error), after in zip(cases, replaced, strict=True):
        assert matching_errors(after, error.steps[0]) == matching_errors(text, error.steps[0]), after
        assert "initech" not in after


@pytest.mark.parametrize("name", ["initech-calico-node", "kube-flannel-ds", "nvidia-device-plugin-x", "node-local-dns"])
def test_agents_are_still_recognized(anonymizer, name):
    assert role_of(anonymizer.names([name])[0]) is role_of(name) is not Role.OTHER


@pytest.mark.parametrize(
    "source",
    [
        {"csi": {"driver": "san.initech.com", "volumeHandle": "pool#7/initech"}},
        {"awsElasticBlockStore": {"volumeID": "aws://eu-west-1a/vol-0abc"}},
        {"gcePersistentDisk": {"pdName": "initech"}},
        {"azureFile": {"secretName": "azure-storage-account-initech-secret", "shareName": "docs"}},
        {"iscsi": {"targetPortal": "10.1.2.3:3260", "iqn": "iqn.2001-04.com.initech:disk", "lun": 1}},
        {"rbd": {"image": "initech"}},
    ],
)
def test_a_volume_still_has_the_unique_name_that_its_node_lists(anonymizer, source):
    pv = {"metadata": {"name": "data"}, "spec": source}
    before, after = (backing_of_pv(decode_object(kinds.PVS, each)) for each in (pv, anonymizer.object(kinds.PVS, pv)))
    assert [after.volume] == anonymizer.names([before.volume]) != [before.volume]


def test_two_programs_share_a_key_and_another_key_differs(anonymizer, path):
    other = Anonymizer(str(path), "-")
    names = ["initech", "hooli", "52.14.7.9"]
    assert anonymizer.names(names) == other.names(names[::-1])[::-1]
    assert Anonymizer(f"{path}2", "-").names(names) != other.names(names)


def test_a_key_outlives_a_killed_writer(anonymizer, path):
    before = anonymizer.names(["initech"])
    path.write_bytes(path.read_bytes() + b'["hoo')
    after = Anonymizer(str(path), "-").names(["initech", "hooli"])
    assert after[:1] == before
    assert reveal(" ".join(after).title(), Key.read(path))[0] == "initech hooli"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "my notes\n", "is not a key"),
        (lambda text: text.replace('"formatVersion":1', '"formatVersion":2'), "upgrade it"),
        (lambda text: text + "oops\n", "is damaged"),
    ],
)
def test_a_file_that_is_no_key_is_left_alone(anonymizer, path, change, message):
    text = change(path.read_text())
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        Anonymizer(str(path), "-")
    assert path.read_text() == text
