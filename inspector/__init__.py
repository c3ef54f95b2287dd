"""kube-node-inspector. The command line is the public interface; this package offers no Python API."""

__version__ = "0.2.0"
