"""One thing that changed, in an operator's terms. `diff` and the timeline both list these."""

from enum import StrEnum

from inspector.model.meta import Model


class Effect(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    NEUTRAL = "neutral"


class Difference(Model, frozen=True):
    change: str  # such as "node-rebooted". Its first word is the subject: node, volume, pod or connection
    object: str  # as findings name it: node/NAME, pvc/NAMESPACE/NAME, pod/NAMESPACE/NAME
    node: str
    message: str
    effect: Effect = Effect.NEUTRAL
    before: str = ""
    after: str = ""
    from_node: str = ""  # of a pod or volume that moved
    row: str = ""  # the key of its row in the node's tab

    @property
    def subject(self) -> str:
        return self.change.partition("-")[0]

    @property
    def namespace(self) -> str | None:
        kind, _, key = self.object.partition("/")
        return key.partition("/")[0] if kind in ("pod", "pvc") else None
