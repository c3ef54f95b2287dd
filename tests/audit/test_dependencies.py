"""A node is audited again for just what its rules read beyond it."""

from inspector.audit.dependencies import Dependencies
from inspector.model.kinds import PODS
from inspector.store.derived import Grouping
from tests.audit.harness import World, machine, running

BY_APP = Grouping(PODS, lambda pod: [pod.metadata.labels.get("app", "")])


def test_only_the_readers_of_a_changed_object_or_group_are_outdated():
    world = World(machine("x"))
    dependencies = Dependencies(world.store)
    dependencies.record("a", {(PODS, "default/one")})
    dependencies.record("b", {(BY_APP, "db")})
    for pod, outdated in (
        (running("two", "x", labels={"app": "web"}), set()),
        (running("one", "x", labels={"app": "db"}), {"a", "b"}),
        (running("two", "x", labels={"app": "db"}), {"b"}),
        (running("two", "x", labels={"app": "gone"}), {"b"}),
    ):
        world.put(pod)
        assert dependencies.take_outdated() == outdated
    dependencies.record("a", set())
    world.remove(running("one", "x"))
    assert dependencies.take_outdated() == {"b"}
