"""The images that a node lists, the pods that use them, and how many nodes list each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from inspector.model.kinds import NODE_IMAGES, POD_REFERENCES
from inspector.model.node import ContainerImage, NodeImages
from inspector.model.references import PodReferences
from inspector.store.derived import Derived
from inspector.store.store import Store

_DOCKER_HUB = "docker.io"


@dataclass(frozen=True, slots=True)
class NodeImage:
    """One container image on one node."""

    node: str
    name: str
    image: ContainerImage
    pods: list[str] | None


def _names(node: NodeImages | None) -> set[str]:
    return {name for image in node.status.images for name in image.names} if node else set()


def _count(counts: Counter[str], old: NodeImages | None, new: NodeImages | None) -> None:
    if old and new and old.status == new.status:
        return
    counts.update(_names(new))
    for name in _names(old):
        counts[name] -= 1
        if counts[name] <= 0:
            del counts[name]


_SPREAD: Derived[NodeImages, Counter[str]] = Derived(NODE_IMAGES, Counter, _count)


def nodes_listing(store: Store, image: ContainerImage) -> int | None:
    """How many nodes list the image. Its digest decides, as a tag may mean another image on another node."""
    if not store.coverage(NODE_IMAGES).whole or not image.names:
        return None
    counts = _SPREAD.of(store)
    return max(counts[name] for name in [name for name in image.names if "@" in name] or image.names)


def node_images(store: Store, node: str) -> list[NodeImage]:
    _SPREAD.of(store)  # from now on, so that the counting is spread over the list
    listing = store.all(NODE_IMAGES).get(node)
    images = listing.status.images if listing else ()
    known = store.coverage(POD_REFERENCES).covers_node(node)
    places = {full_name(name): at for at, image in enumerate(images) for name in image.names}
    users: list[set[str]] = [set() for _ in images]
    for pod in store.on_node(POD_REFERENCES, node) if images else ():
        for names in _images_of(pod):
            if name := next((name for name in names if name in places), None):
                users[places[name]].add(pod.key)
    return [
        NodeImage(node, _best_name(image), image, sorted(pods) if known else None)
        for image, pods in zip(images, users, strict=True)
    ]


@lru_cache(maxsize=16384)
def full_name(reference: str) -> str:
    """An image's name as a runtime completes it: `redis` is docker.io/library/redis:latest. A digest voids a tag."""
    name, _, digest = reference.rpartition("://")[2].partition("@")
    host, slash, path = name.partition("/")
    if not slash or not ("." in host or ":" in host or host == "localhost"):
        host, path = _DOCKER_HUB, name
    if host in (_DOCKER_HUB, f"index.{_DOCKER_HUB}"):
        host, path = _DOCKER_HUB, path if "/" in path else f"library/{path}"
    path, _, tag = path.partition(":")
    return f"{host}/{path}@{digest}" if digest else f"{host}/{path}:{tag or 'latest'}"


def _images_of(pod: PodReferences) -> Iterator[list[str]]:
    """For each container, the digest that it runs and then the name that it asks for, whose tag may have moved on."""
    status = pod.status
    if status.phase in ("Succeeded", "Failed"):
        return
    statuses = status.init_container_statuses + status.container_statuses + status.ephemeral_container_statuses
    running = {each.name: each.image_id for each in statuses}
    for container in pod.all_containers:
        yield [full_name(name) for name in (running.get(container.name), container.image) if name]


def _best_name(image: ContainerImage) -> str:
    return min(image.names, key=lambda name: ("<none>" in name, "@" in name), default="<none>")
