"""Holds a manifest's fields against the models of the `kubernetes` package, which is slow to import."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from kubernetes.client import models

from inspector.model.errors import InputError
from inspector.model.template import ManifestObject

_OWN_VERSIONS = (None, "v1", "apps/v1", "batch/v1")
_INNERMOST_TYPE = re.compile(r"(\w+)\W*$")
# A real field can be much like another: restartPolicyRules, which is newer, has 0.84 of restartPolicy.
_LEAST_LIKENESS = 0.85
# The fields that decide where a pod fits, and where they belong. Elsewhere they are mistakes of indentation.
_PLACES = {
    **dict.fromkeys(("nodeSelector", "nodeName", "affinity", "tolerations"), "in the pod's spec"),
    **dict.fromkeys(("topologySpreadConstraints", "priorityClassName", "volumes"), "in the pod's spec"),
    **dict.fromkeys(("nodeAffinity", "podAffinity", "podAntiAffinity"), "under affinity"),
    **dict.fromkeys(("requests", "limits"), "under resources"),
    **dict.fromkeys(("cpu", "memory"), "under resources.requests or resources.limits"),
    "resources": "in a container",
}


def unknown_fields(found: ManifestObject) -> list[str]:
    """The paths of the fields that a newer Kubernetes may have. Raises InputError for a misspelt or misplaced one.

    Of a custom resource, only the pod template can be checked.
    """
    document = {key: value for key, value in found.document.items() if key != "status"}
    value, model, start = document, f"V1{found.kind}", ""
    if document.get("apiVersion") not in _OWN_VERSIONS or not hasattr(models, model):
        model, start = "V1PodTemplateSpec", ".spec.template"
        value = document["spec"].get("template", {}) if isinstance(document.get("spec"), dict) else {}
    paths = []
    for path, name, known in _strangers(value, model, start):
        if mistake := _mistake(name, known):
            raise InputError(f"{found.place}: this {found.kind} has the unknown field {path[1:]}. {mistake}")
        paths.append(path[1:])
    return paths


def _strangers(value: Any, model_name: str, path: str) -> Iterator[tuple[str, str, list[str]]]:
    """The path and name of each field that its model lacks, with the names that the model has."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strangers(item, model_name, f"{path}[{index}]")
    elif isinstance(value, dict) and (model := getattr(models, model_name, None)):
        types = {name: model.openapi_types[attribute] for attribute, name in model.attribute_map.items()}
        for name, item in value.items():
            if name not in types:
                yield f"{path}.{name}", str(name), list(types)
            elif not types[name].lower().startswith("dict") and (inner := _INNERMOST_TYPE.search(types[name])):
                yield from _strangers(item, inner[1], f"{path}.{name}")


def _mistake(name: str, known: list[str]) -> str:
    """What was probably meant, as a sentence. Empty if the field is like none that is known."""
    by_lower_case, typed = {each.lower(): each for each in known}, name.lower()
    close = get_close_matches(typed, by_lower_case, n=1, cutoff=_LEAST_LIKENESS)
    close = close or [each for each in by_lower_case if sorted(each) == sorted(typed)]
    if close:
        return f"Did you mean {by_lower_case[close[0]]}?"
    # A pod's spec has had resources since Kubernetes 1.32, which an older package does not know.
    if name in _PLACES and not (name == "resources" and "containers" in known):
        return f"It belongs {_PLACES[name]}."
    return ""
