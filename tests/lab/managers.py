"""Builders for the objects of Karpenter, Cluster API and the cluster autoscaler, and definitions that serve them.

The definitions have upstream's names, types and defaults for the fields that we read, and keep all other fields.
"""

import base64
from datetime import UTC, datetime

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.lab import objects as o

KARPENTER, CLUSTER_API = "karpenter.sh/v1", "cluster.x-k8s.io/v1beta2"
POOL = "karpenter.sh/nodepool"
SERVING, CLIENT = "kubernetes.io/kubelet-serving", "kubernetes.io/kube-apiserver-client-kubelet"
_DAY = 86400


def _object(**properties):
    return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": properties}


def _array(items, **more):
    return {"type": "array", "items": items, **more}


_TEXT, _TIME, _COUNT = {"type": "string"}, {"type": "string", "format": "date-time"}, {"type": "integer"}
_DURATION = {"type": "string", "pattern": "^(([0-9]+(s|m|h))+|Never)$"}
_QUANTITIES = {"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": True}}
_CONDITIONS = _array(
    _object(type=_TEXT, status=_TEXT | {"enum": ["True", "False", "Unknown"]}, lastTransitionTime=_TIME)
    | {"required": ["type", "status", "lastTransitionTime"]}
)
_BUDGET = _object(
    nodes={"type": "string", "pattern": "^((100|[0-9]{1,2})%|[0-9]+)$", "default": "10%"},
    reasons=_array(_TEXT | {"enum": ["Underutilized", "Empty", "Drifted"]}),
    schedule=_TEXT,
    duration=_TEXT,
)
_SCHEMAS = {
    "NodeClaim": _object(
        spec=_object(expireAfter=_DURATION | {"default": "720h"}, terminationGracePeriod=_DURATION),
        status=_object(nodeName=_TEXT, providerID=_TEXT, conditions=_CONDITIONS, lastPodEventTime=_TIME),
    ),
    "NodePool": _object(
        spec=_object(
            limits=_QUANTITIES,
            replicas=_COUNT,
            disruption=_object(
                consolidateAfter=_DURATION,
                consolidationPolicy=_TEXT | {"default": "WhenEmptyOrUnderutilized"},
                budgets=_array(_BUDGET, default=[{"nodes": "10%"}]),
            ),
        ),
        status=_object(resources=_QUANTITIES, conditions=_CONDITIONS),
    ),
    "MachineHealthCheck": _object(
        spec=_object(clusterName=_TEXT, selector=_object(), checks=_object(nodeStartupTimeoutSeconds=_COUNT)),
        status=_object(conditions=_CONDITIONS),
    ),
    "Machine": _object(
        spec=_object(clusterName=_TEXT, providerID=_TEXT, deletion=_object(nodeDrainTimeoutSeconds=_COUNT)),
        status=_object(phase=_TEXT, nodeRef=_object(name=_TEXT), conditions=_CONDITIONS),
    ),
}


def definition(api_version, kind):
    group, version = api_version.split("/")
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": group,
        "scope": "Namespaced" if api_version == CLUSTER_API else "Cluster",
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "versions": [served | {"schema": {"openAPIV3Schema": _SCHEMAS[kind]}}],
    }
    return o.build(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{kind.lower()}s.{group}", None, {"spec": spec}
    )


def provider_id(name):
    return f"cloud:///{name}"


def karpenter_node(name, pool="general", *, initialized=True, capacity="on-demand", labels=None, age=_DAY, **more):
    own = {
        POOL: pool,
        "karpenter.sh/capacity-type": capacity,
        "karpenter.sh/initialized": "true" if initialized else None,
    }
    more = o.merge({"spec": {"providerID": provider_id(name)}, "finalizers": ["karpenter.sh/termination"]}, more)
    return o.node(name, labels=o.merge(own, labels or {}), age=age, **more)


def node_claim(node, pool="general", *, conditions=(), age=_DAY, **more):
    """The claim of a node that has joined. `conditions` replace those of the same type."""
    usual = [o.condition(each, True, each, ago=age) for each in ("Launched", "Registered", "Initialized")]
    by_type = {each["type"]: each for each in (*usual, *conditions)}
    status = {"nodeName": node, "providerID": provider_id(node), "conditions": list(by_type.values())}
    body = {"spec": {"expireAfter": "720h"}, "status": status}
    return o.build(KARPENTER, "NodeClaim", f"claim-{node}", None, body, labels={POOL: pool}, age=age, **more)


def joining_claim(name, pool="general", *, age, error=None, **more):
    """A claim without a Node. With `error`, a reason and a message, its launch fails."""
    launched = o.condition("Launched", "Unknown" if error else True, *(error or ["Launched"]), ago=age)
    said = ["AwaitingReconciliation"] if error else ["NodeNotFound", "Node not registered with cluster"]
    status = {"conditions": [launched, o.condition("Registered", "Unknown", *said, ago=age)]}
    status["providerID"] = None if error else provider_id(name)
    return o.build(
        KARPENTER, "NodeClaim", name, None, {"spec": {}, "status": status}, labels={POOL: pool}, age=age, **more
    )


def drifted(ago=7200):
    return o.condition("Drifted", True, "NodePoolDrifted", ago=ago)


def node_pool(name="general", *, limits=None, used=None, template=None, conditions=(), **disruption):
    spec = {
        "template": template or {"spec": {}},
        "limits": limits,
        "disruption": {"consolidateAfter": "0s", **disruption},
    }
    status = {"resources": used, "conditions": list(conditions) or [o.condition("Ready", True, "Ready")]}
    return o.build(KARPENTER, "NodePool", name, None, {"spec": spec, "status": status})


def machine(name, node=None, *, cluster="prod", phase=None, conditions=(), api_version=CLUSTER_API, **more):
    spec = {"clusterName": cluster, "providerID": provider_id(node or name), "bootstrap": {"dataSecretName": name}}
    status = {"phase": phase or "Running", "nodeRef": node and {"name": node}, "conditions": list(conditions)}
    labels = {"cluster.x-k8s.io/deployment-name": "workers"}
    return o.build(api_version, "Machine", name, "default", {"spec": spec, "status": status}, labels=labels, **more)


def health_check(name="workers", *, seconds=None, pool="workers", cluster="prod", conditions=(), **more):
    selector = {"matchLabels": {"cluster.x-k8s.io/deployment-name": pool}}
    spec = {"clusterName": cluster, "selector": selector, "checks": {"nodeStartupTimeoutSeconds": seconds}}
    body = {"spec": spec, "status": {"conditions": list(conditions)}}
    return o.build(CLUSTER_API, "MachineHealthCheck", name, "default", body, **more)


def machine_node(name, *, cluster="prod", **more):
    annotations = {"cluster.x-k8s.io/cluster-name": cluster, "cluster.x-k8s.io/cluster-namespace": "default"}
    return o.node(name, **o.merge({"annotations": annotations, "spec": {"providerID": provider_id(name)}}, more))


def group(name, size, *, minimum=0, maximum=10, target=None, scale_up="NoActivity", error=None, healthy=True):
    return {
        "name": name,
        "health": {
            "status": "Healthy" if healthy else "Unhealthy",
            "nodeCounts": {"registered": {"total": size, "ready": size}, "longUnregistered": 0},
            "cloudProviderTarget": size if target is None else target,
            "minSize": minimum,
            "maxSize": maximum,
        },
        "scaleUp": {"status": scale_up, "lastTransitionTime": o.timestamp(120)}
        | ({"backoffInfo": dict(zip(("errorCode", "errorMessage"), error, strict=True))} if error else {}),
    }


def autoscaler_status(*groups, form="yaml", written=0, healthy=True):
    """The status ConfigMap, in the form from release 1.30 or, with `form="text"`, in the one before."""
    time = _go_time(o.timestamp(written))
    busy = any(each["scaleUp"]["status"] == "InProgress" for each in groups)
    whole = group("", sum(each["health"]["nodeCounts"]["registered"]["total"] for each in groups), healthy=healthy)
    whole["scaleUp"]["status"] = "InProgress" if busy else "NoActivity"
    if form == "yaml":
        del whole["name"]
        text = yaml.safe_dump({"time": time, "autoscalerStatus": "Running", "clusterWide": whole, "nodeGroups": groups})
    else:
        text = f"Cluster-autoscaler status at {time}:\nCluster-wide:\n{_as_text(whole)}\nNodeGroups:\n"
        text += "\n".join(f"  Name:        {each['name']}\n{_as_text(each)}" for each in groups)
    return o.build("v1", "ConfigMap", "cluster-autoscaler-status", "kube-system", {"data": {"status": text}})


def _go_time(timestamp):
    return datetime.fromisoformat(timestamp).astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S.123456789 +0000 UTC")


def _as_text(group):
    health, size = group["health"], group["health"]["nodeCounts"]["registered"]["total"]
    counts = f"ready={size} unready=0 (resourceUnready=0) notStarted=0 registered={size} longUnregistered=0"
    if group["name"]:
        limits = f"(minSize={health['minSize']}, maxSize={health['maxSize']})"
        counts += f" cloudProviderTarget={health['cloudProviderTarget']} {limits}"
    changed = f"{' ' * 15}LastTransitionTime: {_go_time(group['scaleUp']['lastTransitionTime'])} m=+12.979835247\n"
    return (
        f"  Health:      {health['status']} ({counts})\n{' ' * 15}LastTransitionTime: 0001-01-01 00:00:00 +0000 UTC\n"
        f"  ScaleUp:     {group['scaleUp']['status']} (ready={size} registered={size})\n{changed}"
        "  ScaleDown:   NoCandidates (candidates=0)\n"
    )


def certificate_request(name, node, *, signer=SERVING, username=None, state="", **more):
    """`state` is empty for a pending one, or Approved, Issued or Denied. A server sets `username` itself."""
    names = {x509.NameOID.ORGANIZATION_NAME: "system:nodes", x509.NameOID.COMMON_NAME: f"system:node:{node}"}
    builder = x509.CertificateSigningRequestBuilder(x509.Name([x509.NameAttribute(*pair) for pair in names.items()]))
    request = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    spec = {
        "signerName": signer,
        "username": username or f"system:node:{node}",
        "request": base64.b64encode(request.public_bytes(serialization.Encoding.PEM)).decode(),
        "usages": ["digital signature", "server auth" if signer == SERVING else "client auth"],
    }
    answer = (
        o.condition("Denied", True, "Policy", "not a known machine")
        if state == "Denied"
        else o.condition("Approved", True)
    )
    status = {"conditions": [answer], "certificate": "Y2VydA==" if state == "Issued" else None} if state else None
    return o.build(
        "certificates.k8s.io/v1", "CertificateSigningRequest", name, None, {"spec": spec, "status": status}, **more
    )
