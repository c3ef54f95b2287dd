"""Writes the viewer role and its table in docs/rights.md from the kinds: `python -m tests.queries.rights_page`."""

import re
from pathlib import Path

from inspector.model.rights import RIGHTS

ROOT = Path(__file__).parents[2]
ROLE, PAGE = ROOT / "assets/rbac/viewer.yaml", ROOT / "docs/rights.md"

_HEAD = """\
# All that kube-node-inspector reads, except the kubelet's own answers. See docs/rights.md.
#
# It is bound to the group kube-node-inspector-viewers: put your own group in each binding, then
#   kubectl apply -f viewer.yaml
#
# It grants no Secrets, and no nodes/proxy, which would allow running commands in every container.
"""
_ROLE_AND_BINDING = """\
apiVersion: rbac.authorization.k8s.io/v1
kind: {kind}
metadata:
  name: kube-node-inspector-viewer{namespace}
rules:
{rules}---
apiVersion: rbac.authorization.k8s.io/v1
kind: {kind}Binding
metadata:
  name: kube-node-inspector-viewer{namespace}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {kind}
  name: kube-node-inspector-viewer
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: kube-node-inspector-viewers
"""


def _grants():
    """For each resource: the namespace, or "" for all, its first right, and its verbs."""
    by_resource = {}
    for right in RIGHTS:
        if right.purpose in ("core", "view"):
            by_resource.setdefault((right.kind.only_namespace, right.group, right.resource, right.name), []).append(
                right
            )
    return [(key[0], rights[0], ", ".join(sorted(each.verb for each in rights))) for key, rights in by_resource.items()]


def role():
    rules = {}
    for namespace, right, verbs in _grants():
        rules.setdefault(namespace, {}).setdefault((right.group, right.name, verbs), []).append(right.resource)
    documents = [
        _ROLE_AND_BINDING.format(
            kind="Role" if namespace else "ClusterRole",
            namespace=f"\n  namespace: {namespace}" if namespace else "",
            rules="".join(_rule(*key, resources) for key, resources in own.items()),
        )
        for namespace, own in rules.items()
    ]
    return _HEAD + "---\n".join(documents)


def _rule(group, name, verbs, resources):
    group = group or '""'
    names = f"    resourceNames: [{name}]\n" if name else ""
    return f"  - apiGroups: [{group}]\n    resources: [{', '.join(resources)}]\n{names}    verbs: [{verbs}]\n"


def page():
    table = "| Resource | Verbs | Without it |\n|---|---|---|\n"
    for namespace, right, verbs in _grants():
        place = f" in `{namespace}`" if namespace else ""
        table += f"| `{right.resource_name}`{place} | {verbs} | {right.cost[0].upper()}{right.cost[1:]} |\n"
    return re.sub(r"^\| Resource \| Verbs.*\n(?:\|.*\n)*", lambda _: table, PAGE.read_text(), flags=re.M)


if __name__ == "__main__":
    ROLE.write_text(role())
    PAGE.write_text(page())
