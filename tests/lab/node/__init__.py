"""A real kubelet with containerd and a CSI driver, in namespaces of their own. docs/testing.md is the guide."""
