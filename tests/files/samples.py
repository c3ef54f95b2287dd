"""A small cluster, and ways to look at what was read."""

import json

import yaml

from inspector.files.dumps.read import read_dump
from inspector.model import kinds
from tests.lab import objects

VOLUME = objects.unique_name("data")
CLUSTER = [
    objects.node("a", attached=[VOLUME], in_use=[VOLUME], labels={"rack": "1.10", "spot": "off", "id": "007"}),
    objects.node("b", annotations={"note": "café\nsecond line\n"}),
    objects.lease("a"),
    objects.lease("b"),
    objects.pod("db", "a", "shop", claims=["data"], cpu="500m"),
    objects.pod("dns", "b", "kube-system"),
    *objects.bound_volume("data", "shop"),
    objects.attachment("data", "a"),
]
AS_YAML = yaml.safe_dump(objects.as_list(json.loads(json.dumps(CLUSTER))), allow_unicode=True)
AS_JSON = json.dumps(objects.as_list(CLUSTER), indent=4, ensure_ascii=False)


def of_kind(kind, namespace=None):
    return [each for each in CLUSTER if each["kind"] == kind and namespace in (None, each["metadata"].get("namespace"))]


def typed_list(kind, items, api_version="v1"):
    """As the API server sends it: the items name no kind."""
    bare = [{key: value for key, value in item.items() if key not in ("kind", "apiVersion")} for item in items]
    return json.dumps({"kind": f"{kind}List", "apiVersion": api_version, "metadata": {}, "items": bare}, indent=4)


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def read(folder, content):
    return read_dump([str(write(folder, {"dump": content}) / "dump")])


def read_folder(folder, files):
    return read_dump([str(write(folder, files))])


def contents(dump):
    return {kind: held.objects for kind, held in dump.held.items()}


def names(dump, kind=kinds.PODS):
    return sorted(found.name for found in dump.objects(kind))
