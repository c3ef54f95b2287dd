"""The user's own commands, and the ready ones that work the same way."""

from typing import Annotated, Literal

import msgspec


class OwnCommand(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A shell command for the selected node or pod. docs/configuration.md describes each key."""

    name: Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9-]*$")]
    node: str = ""  # the command for a node
    pod: str = ""  # the command for a pod
    key: str = ""
    help: str = ""
    output: Literal["terminal", "page"] = "terminal"
    confirm: Literal["key", "name"] = "key"

    def __post_init__(self) -> None:
        if not (self.node.strip() or self.pod.strip()):
            raise ValueError(f"the command {self.name} needs `node` or `pod`: what to run for a node, or for a pod")


DESCRIBE = OwnCommand(
    "describe",
    node='kubectl describe "node/$NODE"',
    pod='kubectl describe --namespace "$NAMESPACE" "pod/$POD"',
    key="d",
    help="Show what kubectl describe says of the node or pod",
    output="page",
)
SHELL = OwnCommand(
    "shell",
    node='kubectl debug "node/$NODE" -it --image=busybox --profile=general',
    key="h",
    help="Open a shell on the node, in a debug pod that stays afterwards",
)
READY_COMMANDS = (
    DESCRIBE,
    SHELL,
    OwnCommand(
        "delete-node",
        node='kubectl delete "node/$NODE"',
        help="Delete the Node, and so its pods. Be sure that the machine is off",
        output="page",
        confirm="name",
    ),
)
