"""The connection to one API server: kubeconfig, credentials, TLS, and the gate that every request passes."""
