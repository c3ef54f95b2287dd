"""What a kubelet reports and runs by itself: usage, static pods and kubeadm's traces."""
