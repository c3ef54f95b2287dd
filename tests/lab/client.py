"""A small API client that shares no code with the product, so that it can be its witness."""

import copy
import json
from urllib.parse import urlencode

import urllib3

from tests.lab import objects

USER_AGENT = "lab"
PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
}
BOUND = {"pv.kubernetes.io/bind-completed": "yes"}


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Client:
    """`kind` is a kind or its plural, in any case: "Pod", "pods". Objects are plain dicts."""

    def __init__(self, server, ca, user):
        self.server = server
        self._headers = {"User-Agent": USER_AGENT} | ({"Authorization": f"Bearer {user.token}"} if user.token else {})
        self._pool = urllib3.connection_from_url(
            server,
            ca_certs=str(ca),
            cert_file=user.certificate and str(user.certificate),
            key_file=user.key and str(user.key),
            maxsize=16,
            retries=urllib3.Retry(total=2, status=0, respect_retry_after_header=False),
            timeout=urllib3.Timeout(connect=30, read=120),
        )
        self._resources = {}

    def open(self, method, path, body=None, *, headers=None, **query):
        """The unread response. Raises ApiError for a status of 400 or more."""
        query = {key: value for key, value in query.items() if value is not None}
        response = self._pool.urlopen(
            method,
            f"{path}?{urlencode(query)}" if query else path,
            body=None if body is None else json.dumps(body).encode(),
            headers={"Content-Type": "application/json", **self._headers, **(headers or {})},
            preload_content=False,
        )
        if response.status >= 400:
            raise ApiError(response.status, f"{method} {path}: {response.data.decode(errors='replace')}")
        return response

    def request(self, method, path, body=None, *, headers=None, **query):
        """The reply: parsed if it is JSON, else text."""
        response = self.open(method, path, body, headers=headers, **query)
        is_json = "json" in response.headers.get("Content-Type", "")
        return json.loads(response.data) if is_json else response.data.decode()

    def path(self, kind, name=None, namespace=None, subresource=None, *, api_version=None):
        api_version, resource = self._resource(kind, api_version)
        scope = f"namespaces/{namespace}" if namespace and resource["namespaced"] else None
        return "/".join(filter(None, [_root(api_version), scope, resource["name"], name, subresource]))

    def get(self, kind, name, namespace=None):
        """The object, or None if there is none."""
        return _unless_missing(self.request, "GET", self.path(kind, name, namespace))

    def list(self, kind, namespace=None, **query):
        reply = self.request("GET", self.path(kind, None, namespace), **query)
        identity = {"apiVersion": reply["apiVersion"], "kind": reply["kind"].removesuffix("List")}
        return [identity | item for item in reply["items"]]

    def table(self, kind, namespace=None, **query):
        """The rows that the server prints for kubectl, each as {column name: cell}."""
        accept = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
        reply = self.request("GET", self.path(kind, None, namespace), headers=accept, **query)
        names = [column["name"] for column in reply["columnDefinitions"]]
        return [dict(zip(names, row["cells"], strict=True)) for row in reply["rows"]]

    def patch(self, kind, name, patch, namespace=None, *, subresource=None, type="merge"):
        path = self.path(kind, name, namespace, subresource)
        return self.request("PATCH", path, patch, headers={"Content-Type": PATCH_TYPES[type]})

    def patch_status(self, kind, name, status, namespace=None, *, type="merge"):
        return self.patch(kind, name, {"status": status}, namespace, subresource="status", type=type)

    def delete(self, kind, name, namespace=None, *, grace=None, force=False):
        """Delete it if it exists. With `force` it is gone on return: no grace period and no finalizers."""
        options = {"gracePeriodSeconds": 0 if force else grace, "propagationPolicy": "Background"}
        reply = _unless_missing(self.request, "DELETE", self.path(kind, name, namespace), options)
        if force and reply and reply["metadata"].get("finalizers"):
            _unless_missing(self.patch, kind, name, {"metadata": {"finalizers": None}}, namespace)
        return reply

    def create(self, *items):
        """Create objects (or lists of them) in order, with their status. Returns one object for one, else a list."""
        return _each(self._create, items)

    def apply(self, *items):
        """Like create, but merges into an object that exists."""
        return _each(self._apply, items)

    def close(self):
        self._pool.close()

    def _create(self, item):
        item = self._with_real_uids(item)
        metadata = item["metadata"]
        deleting = metadata.pop("deletionTimestamp", None)
        grace = metadata.pop("deletionGracePeriodSeconds", None)
        bound = item["kind"] == "PersistentVolumeClaim" and item.get("status", {}).get("phase") == "Bound"
        if bound:
            # Said too early, it would make the binder call the claim lost.
            metadata.get("annotations", {}).pop(*BOUND, None)
        made = self.request("POST", self._path_of(item, named=False), item)
        if bound:
            self._bind(made)
        if item.get("status") and item["kind"] != "Node":  # Only a Node keeps the status it is created with.
            made = self._put_status(made, item["status"])
        if deleting:
            self.delete(item["kind"], made["metadata"]["name"], metadata.get("namespace"), grace=grace)
            made = _unless_missing(self.request, "GET", self._path_of(made)) or made
        return made

    def _apply(self, item):
        path = self._path_of(item)
        if not _unless_missing(self.request, "GET", path):
            return self._create(item)
        item = self._with_real_uids(item)
        made = self.request("PATCH", path, item, headers={"Content-Type": PATCH_TYPES["merge"]})
        return self._put_status(made, item["status"]) if item.get("status") else made

    def _put_status(self, made, status):
        if made["kind"] == "Pod":
            status = status | {"qosClass": made["status"]["qosClass"]}
        patch = [{"op": "add", "path": "/status", "value": status}]
        path = self._path_of(made) + "/status"
        return self.request("PATCH", path, patch, headers={"Content-Type": PATCH_TYPES["json"]})

    def _bind(self, claim):
        """Do the binder's work at once, also where it does not run."""
        metadata, volume = claim["metadata"], claim["spec"].get("volumeName")
        if volume and self.get("PersistentVolume", volume):
            self.patch("PersistentVolume", volume, {"spec": {"claimRef": objects.reference(claim)}})
            self.patch_status("PersistentVolume", volume, {"phase": "Bound"})
        self.patch(claim["kind"], metadata["name"], {"metadata": {"annotations": BOUND}}, metadata["namespace"])

    def _with_real_uids(self, item):
        """A copy in which references to built objects carry the UIDs that the server gave those objects."""
        item = copy.deepcopy(item)
        metadata = item["metadata"]
        for field in ("uid", "creationTimestamp", "resourceVersion"):
            metadata.pop(field, None)
        claim = item.get("spec", {}).get("claimRef")
        for reference in filter(None, [*metadata.get("ownerReferences", []), item.get("involvedObject"), claim]):
            kind, name = reference.get("kind"), reference.get("name")
            namespace = reference.get("namespace") or metadata.get("namespace")
            if reference.get("uid") in (objects.uid(kind, name, namespace), objects.uid(kind, name)):
                try:
                    real = self.get(kind, name, namespace)
                except LookupError:  # An owner of a kind that this server does not have.
                    continue
                if real:
                    reference["uid"] = real["metadata"]["uid"]
                elif reference is claim:
                    del reference["uid"]
        return item

    def _path_of(self, item, named=True):
        metadata = item["metadata"]
        name = metadata["name"] if named else None
        return self.path(item["kind"], name, metadata.get("namespace"), api_version=item["apiVersion"])

    def _resource(self, kind, api_version):
        key = (kind.lower(), api_version)
        if key not in self._resources:
            for version in [api_version] if api_version else self._preferred_versions():
                for resource in self.request("GET", _root(version))["resources"]:
                    if "/" not in resource["name"]:
                        for name in (resource["name"], resource["kind"].lower(), *resource.get("shortNames", [])):
                            self._resources.setdefault((name, api_version), (version, resource))
                if key in self._resources:
                    break
            else:
                raise LookupError(f"the server has no kind {kind}")
        return self._resources[key]

    def _preferred_versions(self):
        yield "v1"
        for group in self.request("GET", "/apis")["groups"]:
            yield group["preferredVersion"]["groupVersion"]


def _root(api_version):
    return "/api/v1" if api_version == "v1" else f"/apis/{api_version}"


def _each(action, items):
    results = [action(item) for item in objects.flatten(items)]
    return results[0] if len(items) == 1 and isinstance(items[0], dict) else results


def _unless_missing(call, *arguments):
    try:
        return call(*arguments)
    except ApiError as error:
        if error.status != 404:
            raise
        return None
