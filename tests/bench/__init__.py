"""The benchmark beside k9s, kubectl and a bare download. `make bench ARGS=--help` lists its options."""
