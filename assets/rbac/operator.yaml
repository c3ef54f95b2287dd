# What the actions of kube-node-inspector write. Apply viewer.yaml too, for what they read. See docs/actions.md.
#
# It is bound to the group kube-node-inspector-operators: put your own group in the binding, then
#   kubectl apply -f operator.yaml
#
# It grants no delete, and no right to a node's status. Patching nodes is still much: a NoExecute taint deletes pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-node-inspector-operator
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-node-inspector-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-node-inspector-operator
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: kube-node-inspector-operators
