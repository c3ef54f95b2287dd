"""The errors that kubelets, runtimes, network plugins, storage drivers and clouds are known to give."""
