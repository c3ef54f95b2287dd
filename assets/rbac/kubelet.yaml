# The kubelet's own answers: health, configuration, pod list, statistics and the node's log. See docs/kubelet.md.
#
# This right is dangerous. The kubelet accepts exec as a GET, so whoever holds it can run commands in every container
# on every node, with any client. kube-node-inspector asks only five read-only paths, and works without it.
#
# It is bound to the group kube-node-inspector-kubelet: put your own group in the binding, then
#   kubectl apply -f kubelet.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-node-inspector-kubelet
rules:
  - apiGroups: [""]
    resources: [nodes/proxy]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-node-inspector-kubelet
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-node-inspector-kubelet
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: kube-node-inspector-kubelet
