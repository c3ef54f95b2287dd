---
apiVersion: kube-node-inspector.local/v1
kind: Snapshot
metadata:
  name: snapshot
formatVersion: 1
capturedAt: "2026-01-02T03:04:05Z"
redacted: true
cluster:
  name: prod-eu
  server: https://prod-eu.example:6443
  version: v1.34.3
scope:
  nodes:
  - worker-1
kinds:
  nodes:
    coverage: partial
    count: 1
    resourceVersion: "812"
    reason: "only some nodes' were collected"
    nodes:
    - worker-1
  leases:
    coverage: forbidden
    reason: may not list leases
  pods:
    coverage: partial
    count: 1
    resourceVersion: "812"
    reason: "only some nodes' were collected"
    nodes:
    - worker-1
  csidrivers:
    coverage: complete
    resourceVersion: "812"
---
apiVersion: v1
kind: Node
metadata:
  name: worker-1
  creationTimestamp: "2026-01-01T00:00:00Z"
  labels:
    spot: "off"
status:
  conditions:
  - type: Ready
    status: "True"
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  namespace: shop
spec:
  nodeName: worker-1
  containers:
  - name: db
    image: postgres:17
    env:
    - name: PASSWORD
      value: "<redacted>"
status:
  phase: Running
---
apiVersion: kube-node-inspector.local/v1
kind: SnapshotEnd
metadata:
  name: end
objects: 2
