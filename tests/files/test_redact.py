import copy
import json
import re
from pathlib import Path

import pytest

import inspector
from inspector.analysis.managers.autoscaler_status import parse_status
from inspector.files.redact import KEPT_ANNOTATIONS, REDACTED
from inspector.model.decode import decode_object
from inspector.model.kinds import kind_of
from tests.files.canaries import CANARY, planted, redact
from tests.lab import objects


@pytest.mark.parametrize("whole", planted("x", "x", "x"), ids=lambda whole: whole["kind"])
def test_canaries_go_and_what_the_views_read_stays(whole):
    before, kind = copy.deepcopy(whole), kind_of(whole)
    redacted = redact(whole)
    assert CANARY in json.dumps(whole)
    assert CANARY not in json.dumps(redacted)
    assert whole == before
    assert redact(redacted) == redacted
    del whole["metadata"]["annotations"], redacted["metadata"]["annotations"]
    assert decode_object(kind, redacted) == decode_object(kind, whole)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("noatime", "noatime"),
        ("hard,nfsvers=4.1", "hard,nfsvers=4.1"),
        ("vers=3.0,password=a,b", f"vers=3.0,password={REDACTED}"),
        ("user=me%secret", f"user={REDACTED}"),
        ("token secret", f"token {REDACTED}"),
    ],
)
def test_mount_options(entry, expected):
    assert redact(objects.pv("a", spec={"mountOptions": [entry]}))["spec"]["mountOptions"] == [expected]


def test_a_field_of_an_unexpected_shape_is_hidden():
    odd = {"kind": "Pod", "metadata": {"annotations": [CANARY]}, "spec": {"containers": [{"env": [f"A={CANARY}"]}]}}
    assert CANARY not in json.dumps(redact(odd))


def test_every_annotation_that_the_program_looks_up_is_kept():
    source = "\n".join(path.read_text() for path in Path(inspector.__file__).parent.rglob("*.py"))
    constants = dict(re.findall(r'^(\w+) = "([^"]+)"$', source, re.M))
    lookups = re.findall(
        r'annotations(?:\.get\(|\[)("[^"]+"|\w+)|("[^"]+"|\w+) (?:not )?in [\w.]*\.annotations', source
    )
    named = {constants.get(one or other, one or other).strip('"') for one, other in lookups}
    keys = {key for key in named if "/" in key and not key.startswith("kube-node-inspector.local/")}
    assert keys
    assert keys <= KEPT_ANNOTATIONS


def test_opaque_parameters_of_the_oldest_claims_are_hidden():
    secret = {"key": CANARY}
    result = {"vendorRequestParameters": secret, "namedResources": {"name": "gpu-0"}}
    structured = {"vendorClassParameters": secret, "vendorClaimParameters": secret, "results": [result]}
    allocation = {"resourceHandles": [{"data": CANARY, "structuredData": structured}]}
    redacted = json.dumps(redact({"kind": "ResourceClaim", "status": {"allocation": allocation}}))
    assert (CANARY in redacted, "gpu-0" in redacted) == (False, True)


@pytest.mark.parametrize("error", [f"refused, password:\n        {CANARY} is old", f'refused, cmd: "{CANARY}'])
def test_the_autoscalers_status_is_masked_string_by_string(error):
    status = f"""\
autoscalerStatus: Running
nodeGroups:
- name: a
  scaleUp:
    backoffInfo:
      errorMessage: '{error}'
- name: b
  health: {{maxSize: 5}}
"""
    metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    saved = redact({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"status": status}})
    first, second = parse_status(saved["data"]["status"]).groups
    assert CANARY not in json.dumps(saved)
    assert first.error.startswith("refused") and (second.name, second.maximum) == ("b", 5)
