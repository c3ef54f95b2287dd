import tomllib
from importlib.resources import files
from pathlib import Path

import pytest

from inspector.analysis.errors.known import Operation, all_errors, error_of_event, known_error, matching_errors
from inspector.model.event import Event
from inspector.model.meta import Meta, ObjectReference
from inspector.model.secrets import mask_secrets

# What the kubelet, the runtimes and the sidecars put before an error. Those that hold others come first.
WRAPPERS = {
    "<add>": '<sandbox>rpc error: code = Unknown desc = failed to setup network for sandbox "4be1c07d": ',
    "<crio>": "<sandbox>rpc error: code = Unknown desc = failed to create pod network sandbox "
    'k8s_web-1_shop_0c5e_0(4be1): error adding pod shop_web-1 to CNI network "k8s-pod-network": ',
    "<del>": 'error killing pod: failed to "KillPodSandbox" for "0c5e" with KillPodSandboxError: "rpc error: '
    'code = Unknown desc = failed to destroy network for sandbox \\"4be1c07d\\": ',
    "<runc>": "<sandbox>rpc error: code = Unknown desc = <task>",
    "<start>": "Error: <task>unable to start container process: ",
    "<task>": "failed to create containerd task: failed to create shim task: OCI runtime create failed: "
    "runc create failed: ",
    "<sandbox>": "Failed to create pod sandbox: ",
    "<cgroup>": "unable to ensure pod container exists: failed to create container for [kubepods burstable pod0c5e] : ",
    "<head>": '<pull>failed to resolve reference "registry.example/shop/web:2": failed to do request: '
    'Head "https://registry.example/v2/shop/web/manifests/2": ',
    "<pull>": 'Failed to pull image "registry.example/shop/web:2": failed to pull and unpack image '
    '"registry.example/shop/web:2": ',
    "<ebs>": '<attach><rpc>Could not attach volume "vol-0a1" to node "i-0b2": ',
    "<attach>": 'AttachVolume.Attach failed for volume "pv-data" : ',
    "<provision>": 'failed to provision volume with StorageClass "fast": ',
    "<ext4>": "<device><rpc><mount>-t ext4 -o defaults /dev/sdb /var/lib/kubelet/globalmount\n"
    "Output: mount: /var/lib/kubelet/globalmount: ",
    "<nfs>": "<setup><mount>-t nfs 192.0.2.9:/exports /var/lib/kubelet/pods/0c5e/volumes/data\nOutput: ",
    "<cifs>": "<device><rpc><mount>-t cifs -o username=shop,password=hunter2 //files.example/data /mnt\nOutput: ",
    "<mount>": "mount failed: exit status 32\nMounting command: mount\nMounting arguments: ",
    "<device>": 'MountVolume.MountDevice failed for volume "pv-data" : ',
    "<setup>": 'MountVolume.SetUp failed for volume "data" : ',
    "<rpc>": "rpc error: code = Internal desc = ",
}
SAMPLES = tomllib.loads(Path(__file__).with_name("samples.toml").read_text())


def unwrapped(message):
    for name, text in WRAPPERS.items():
        message = message.replace(name, text)
    return message


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_matches_its_entry_and_no_rival(name):
    for step, sample in SAMPLES[name]:
        message = unwrapped(sample)
        for form in (message, mask_secrets(message), " ".join(message.split()), message.replace('"', '\\"')):
            best, *others = matching_errors(form, Operation(step))
            assert best.id == name, form
            assert [each.id for each in others if each.vague == best.vague] == [], form
            assert known_error(form, Operation(step)) is best


def test_every_entry_is_whole_and_has_a_sample():
    errors = all_errors()
    in_files = [
        tomllib.loads(each.read_text()) for each in files("inspector.analysis.errors").joinpath("table").iterdir()
    ]
    assert sum(map(len, in_files)) == len(errors) >= 80
    assert errors.keys() == SAMPLES.keys()
    for error in errors.values():
        assert error.source.startswith("https://")
        assert error.avoid.startswith("Do not ")
        assert all(text.endswith(".") for text in (error.cause, error.remedy, error.avoid))
        assert set(error.overrides) <= errors.keys()
        assert "cordon" not in error.remedy.lower(), "whether a cordon helps depends on the other nodes"


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_an_unknown_error_in_a_known_wrapper_is_not_guessed_at(wrapper):
    message = unwrapped(wrapper + "the flux capacitor is out of tune")
    assert [known_error(message, step) for step in Operation] == [None] * len(Operation)


def test_the_step_decides_what_the_same_words_mean():
    message = "rpc error: code = DeadlineExceeded desc = context deadline exceeded"
    found = {
        step: known_error(message, step)
        for step in (Operation.SANDBOX, Operation.STOP, Operation.ATTACH, Operation.MOUNT)
    }
    assert len({each.id for each in found.values()}) == 4
    assert known_error(message, Operation.DETACH) is None  # the disk may be attached or not, so nothing can be advised


def test_of_two_causes_the_inner_one_wins():
    outer, inner = "an error occurred while running modprobe", "too many open files"
    assert known_error(f"{outer}: {inner}", Operation.MOUNT).id == "out-of-open-files"
    assert known_error(f"{inner}: {outer}", Operation.MOUNT).id == "kernel-module-missing"


@pytest.mark.parametrize(
    ("kind", "reason", "message", "expected"),
    [
        ("Pod", "Unhealthy", "Readiness probe failed: write /tmp/x: no space left on device", None),
        ("Pod", "FailedPreStopHook", "context deadline exceeded", None),
        ("Pod", "Failed", 'Failed to pull image "web": 401 Unauthorized', "registry-denies"),
        ("Pod", "Failed", 'Error: secret "web" not found', "config-object-missing"),
        ("Node", "ContainerGCFailed", "open /var/log/pods: input/output error", "disk-failing"),
        ("Node", "InvalidDiskCapacity", "invalid capacity 0 on image filesystem", None),
    ],
)
def test_an_event_is_looked_up_at_the_step_of_its_reason(kind, reason, message, expected):
    event = Event(Meta(), ObjectReference(kind), reason=reason, message=message)
    found = error_of_event(event)
    assert (found and found.id) == expected


def test_a_huge_message_of_phrases_that_never_finish_is_matched_without_going_back():
    """A pattern that backtracks would need hours for this."""
    message = 'mounting to rootfs exec: secret " task blocked for more than ' * 20_000
    assert known_error(message, Operation.CONTAINER) is None
