"""What runs in the demo."""

import hashlib
import uuid
from dataclasses import KW_ONLY, dataclass

EBS = "ebs.csi.aws.com"
EFS = "efs.csi.aws.com"
GPU = "nvidia.com/gpu"
_OWN = "registry.example.com"


@dataclass(frozen=True)
class App:
    """One of the demo's workloads."""

    key: str
    replicas: int
    image: str
    cpu: int  # millicores
    memory: int  # MiB
    _: KW_ONLY
    kind: str = "Deployment"
    pool: str = "general"  # empty for every pool
    homes: tuple[str, ...] = ()  # where its first pods start out
    disk: int = 0  # GiB, on a volume for one node
    shared_claim: str = ""  # on a volume for many nodes
    scratch: bool = False
    gpus: int = 0
    fabric: bool = False  # claims RDMA adapters through DRA
    port: int = 0
    mesh: bool = False
    secrets: tuple[str, ...] = ()
    budget: tuple[str, int | str] | None = None
    driver: str = ""  # the CSI driver whose node plugin this is

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]


def stable_uid(name: str) -> str:
    return str(uuid.UUID(bytes=hashlib.sha256(name.encode()).digest()[:16], version=4))


def _daemon(key: str, image: str, cpu: int, memory: int, pool: str = "", driver: str = "") -> App:
    return App(key, 0, image, cpu, memory, kind="DaemonSet", pool=pool, driver=driver)


_ONE_AT_A_TIME = ("maxUnavailable", 1)
_SET = "StatefulSet"

# fmt: off
APPS = (
    _daemon("kube-system/kube-proxy", "registry.k8s.io/kube-proxy:v1.34.3", 100, 64),
    _daemon("kube-system/calico-node", "quay.io/calico/node:v3.30.3", 250, 128),
    _daemon("kube-system/ebs-csi-node", "amazon/aws-ebs-csi-driver:v1.50.0", 30, 120, driver=EBS),
    _daemon("kube-system/efs-csi-node", "amazon/aws-efs-csi-driver:v2.1.12", 30, 120, driver=EFS),
    _daemon("kube-system/nvidia-device-plugin", "nvcr.io/nvidia/k8s-device-plugin:v0.17.4", 50, 64, pool="gpu"),
    App("shop/db", 3, "postgres:17.6", 2000, 8192, kind=_SET, homes=("worker-7", "worker-2", "worker-3"), disk=200,
        port=5432, secrets=("db-credentials",), budget=_ONE_AT_A_TIME),
    App("shop/media", 1, f"{_OWN}/shop/media:3.2.0", 500, 1024, homes=("worker-7",), disk=100, port=8080),
    App("shop/sessions", 1, "redis:8.2.1", 500, 4096, homes=("worker-21",), disk=20, port=6379),
    App("payments/ledger", 1, f"{_OWN}/payments/ledger:1.9.4", 1000, 4096, kind=_SET, homes=("worker-4",), disk=50,
        port=8443, secrets=("ledger-signing-key",), budget=("minAvailable", 1)),
    App("monitoring/grafana", 1, "grafana/grafana:12.1.1", 250, 512, homes=("worker-9",), disk=10, port=3000,
        secrets=("grafana-admin",)),
    App("monitoring/prometheus", 2, "quay.io/prometheus/prometheus:v3.5.0", 2000, 24576, kind=_SET, pool="memory",
        homes=("worker-25", "worker-26"), disk=500, port=9090),
    App("data/kafka", 3, "apache/kafka:4.1.0", 2000, 16384, kind=_SET, pool="memory",
        homes=("worker-26", "worker-27", "worker-34"), disk=1000, port=9092, budget=_ONE_AT_A_TIME),
    App("data/search", 6, "opensearchproject/opensearch:3.2.0", 3000, 28672, kind=_SET, pool="memory",
        homes=tuple(f"worker-{number}" for number in range(28, 34)), disk=750, port=9200, budget=("maxUnavailable", 2)),
    App("previews/db", 24, "postgres:17.6", 100, 512, kind=_SET, homes=("worker-12",) * 24, disk=5, port=5432),
    App("ml/trainer", 3, f"{_OWN}/ml/trainer:2025.11", 24000, 196608, kind=_SET, pool="gpu",
        homes=("gpu-1", "gpu-2", "gpu-3"), disk=2000, gpus=4, fabric=True, scratch=True),
    App("ml/ranker", 8, f"{_OWN}/ml/ranker:0.42.1", 6000, 32768, pool="gpu", gpus=1, port=8000, shared_claim="models"),
    App("kube-system/coredns", 3, "registry.k8s.io/coredns/coredns:v1.12.1", 100, 70, port=53, budget=_ONE_AT_A_TIME),
    App("kube-system/ebs-csi-controller", 2, "amazon/aws-ebs-csi-driver:v1.50.0", 60, 240),
    App("kube-system/metrics-server", 2, "registry.k8s.io/metrics-server/metrics-server:v0.8.0", 100, 200, port=10250),
    App("ingress/gateway", 6, "envoyproxy/envoy:v1.35.3", 1000, 1024, port=8443, secrets=("shop-tls",),
        budget=("maxUnavailable", "50%")),
    App("shop/storefront", 36, f"{_OWN}/shop/storefront:5.18.2", 500, 1536, port=8080, mesh=True,
        budget=("maxUnavailable", "25%")),
    App("shop/catalog", 24, f"{_OWN}/shop/catalog:2.7.0", 500, 3072, port=8080, mesh=True, secrets=("db-credentials",)),
    App("shop/cart", 20, f"{_OWN}/shop/cart:1.31.5", 250, 1024, port=8080, mesh=True),
    App("shop/checkout", 16, f"{_OWN}/shop/checkout:4.4.1", 500, 2048, port=8080, mesh=True,
        secrets=("db-credentials", "payments-token")),
    App("shop/thumbnails", 10, f"{_OWN}/shop/thumbnails:0.9.8", 750, 1024, homes=("worker-15",) * 3, scratch=True,
        shared_claim="assets"),
    App("payments/api", 12, f"{_OWN}/payments/api:7.0.3", 500, 2048, port=8443, mesh=True,
        secrets=("processor-api-key",), budget=("minAvailable", "75%")),
    App("payments/fraud", 8, f"{_OWN}/payments/fraud:3.3.0", 1000, 4096, port=8080, mesh=True),
    App("data/indexer", 18, f"{_OWN}/data/indexer:1.12.0", 1500, 8192, pool="memory"),
    App("data/exporter", 14, f"{_OWN}/data/exporter:0.6.2", 500, 4096, pool="memory", secrets=("warehouse-login",)),
    # No node can take these, which faults.py scales up.
    App("ml/finetune", 0, f"{_OWN}/ml/trainer:2025.11", 24000, 196608, pool="gpu", gpus=8),
    App("shop/reviews", 0, f"{_OWN}/shop/reviews:0.1.0", 250, 512, pool="genral"),
    App("data/backfill", 0, f"{_OWN}/data/indexer:1.12.0", 16000, 8192, pool="memory"),
)
# fmt: on
BY_KEY = {app.key: app for app in APPS}
