"""Reads the workloads out of a manifest, as given to `kubectl apply -f`."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from inspector.files.inputs import File, UnreadableError, display_name, files_in
from inspector.files.syntax.pieces import Damage, Document, Item
from inspector.files.syntax.scanner import NotTextError, Scanner
from inspector.files.syntax.split import split
from inspector.model.decode import decode_struct
from inspector.model.errors import InputError
from inspector.model.meta import LabelledMeta, Model
from inspector.model.pod import PodSpec
from inspector.model.quantity import nanos
from inspector.model.storage import ClaimTemplateSpec
from inspector.model.template import ManifestClaim, ManifestObject, WorkloadManifest, WorkloadTemplate
from inspector.model.text import why_not_text

_SUFFIXES = (".yaml", ".yml", ".json")
_KIND = re.compile(r"[A-Z][A-Za-z0-9]*[a-z0-9]")


class _Meta(LabelledMeta, frozen=True):
    generate_name: str = ""


class _PodSpec(PodSpec, frozen=True):
    runtime_class_name: str = ""


class _ClaimSpec(ClaimTemplateSpec, frozen=True):
    volume_name: str = ""


class _Claim(Model, frozen=True):
    metadata: _Meta = _Meta()
    spec: _ClaimSpec = _ClaimSpec()


class _Template(Model, frozen=True):
    metadata: _Meta = _Meta()
    spec: _PodSpec = _PodSpec()


class _WorkloadSpec(Model, frozen=True):
    template: _Template = _Template()
    replicas: int | None = None
    parallelism: int | None = None
    volume_claim_templates: tuple[_Claim, ...] = ()


def read_workloads(path: str) -> WorkloadManifest:
    """Raises InputError if a part of the file cannot be read, or if it holds no pod and no pod template."""
    found, kinds = WorkloadManifest([], []), []
    for file in files_in(path):
        if file.inner and not file.inner.endswith(_SUFFIXES):
            continue
        for document, line in _documents(file):
            kind = str(document.get("kind") or "")
            kinds.append(kind)
            written = ManifestObject(kind, f"{file.name}, line {line}", document)
            try:
                if kind == "PersistentVolumeClaim":
                    claim = decode_struct(_Claim, document)
                    _check_quantities(claim.spec.resources.requests)
                    meta, volume = claim.metadata, claim.spec.volume_name
                    found.claims.append(ManifestClaim(meta.name, meta.namespace, _plain(claim), volume, written))
                elif workload := _workload(written):
                    found.workloads.append(workload)
            except (ValueError, msgspec.ValidationError) as error:
                raise InputError(f"{written.place}: this {kind or 'object'} is not valid: {error}") from None
    if not found.workloads:
        holds = f" It has only: {', '.join(sorted(set(filter(None, kinds))))}" if any(kinds) else ""
        raise InputError(f"{display_name(path)} holds no pod, and no workload with a pod template.{holds}")
    return found


def _documents(file: File) -> Iterator[tuple[dict[str, Any], int]]:
    if file.error or file.text is None:
        raise InputError(f"{file.name}: {file.error or 'it is not YAML or JSON'}")
    try:
        for piece in split(Scanner(file.text)):
            if isinstance(piece, Damage):
                raise InputError(f"{file.name}, line {piece.line}: {piece.cause}")
            if isinstance(piece, Item | Document):
                yield from ((each, piece.line) for each in _objects(piece.value))
    except NotTextError as error:
        raise InputError(f"{file.name}, line {error.line}: {error}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{file.name}: {why_not_text(error)}") from None
    except UnreadableError as error:
        raise InputError(f"{file.name}: {error}") from None


def _objects(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, dict) and isinstance(value.get("items"), list):
        value = value["items"]
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _workload(written: ManifestObject) -> WorkloadTemplate | None:
    kind, document = written.kind, written.document
    if kind == "Pod":
        body: Any = {"template": document}
    elif kind == "PodTemplate":
        body = document
    else:
        body = _at(document, "spec", "jobTemplate", "spec") or document.get("spec")
        if not _at(body, "template", "spec", "containers"):
            return None
    if not _KIND.fullmatch(kind):
        raise ValueError("its kind is missing, or is not spelt like Deployment or StatefulSet")
    spec, meta = decode_struct(_WorkloadSpec, body), decode_struct(_Meta, document.get("metadata") or {})
    pod = spec.template.spec
    if not pod.containers:
        raise ValueError("it has no containers")
    for resources in filter(None, (pod.resources, *(each.resources for each in pod.containers + pod.init_containers))):
        _check_quantities((resources.limits or {}) | (resources.requests or {}))
    for claim in spec.volume_claim_templates:
        _check_quantities(claim.spec.resources.requests)
    # A pod that was saved from a cluster has the node that the scheduler gave it, which a new one would not.
    node_name = "" if _at(document, "status", "phase") else pod.node_name
    fields = {name: getattr(pod, name) for name in PodSpec.__struct_fields__}
    return WorkloadTemplate(
        kind,
        meta.name or meta.generate_name.rstrip("-") or "unnamed",
        meta.namespace,
        spec.template.metadata.labels,
        msgspec.structs.replace(PodSpec(**fields), node_name=node_name),
        next((each for each in (spec.replicas, spec.parallelism) if each is not None), 1),
        {each.metadata.name: _plain(each) for each in spec.volume_claim_templates},
        "" if pod.overhead else pod.runtime_class_name,
        written,
    )


def _plain(claim: _Claim) -> ClaimTemplateSpec:
    return ClaimTemplateSpec(**{name: getattr(claim.spec, name) for name in ClaimTemplateSpec.__struct_fields__})


def _check_quantities(quantities: dict[str, str]) -> None:
    for resource, text in quantities.items():
        value = nanos(text)
        if value is None or value < 0:
            raise ValueError(f"{text!r} is not a quantity of {resource}")


def _at(value: Any, *path: str) -> Any:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value
