"""How findings and explanations name things."""

from collections.abc import Iterable, Sequence

from inspector.analysis.volumes.mentions import VolumeFacts
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef

_QUOTE_LENGTH = 600


def listed(names: Sequence[str], shown: int = 3) -> str:
    """a, b, c and 4 more"""
    parts = list(names) if len(names) <= shown else [*names[:shown], f"{len(names) - shown:,} more"]
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def pod_names(pods: Sequence[Pod]) -> str:
    return f"{'pod' if len(pods) == 1 else 'pods'} {listed([pod.key for pod in pods])}"


def pod_objects(pods: Iterable[Pod]) -> tuple[ObjectRef, ...]:
    return tuple(ObjectRef("pod", pod.key) for pod in pods)


def capitalized(text: str) -> str:
    """Unlike str.capitalize, it leaves the names in the text as they are."""
    return text[:1].upper() + text[1:]


def agree(count: int, one: str, many: str) -> str:
    return one if count == 1 else many


def quoted(text: str) -> str:
    """Someone else's words, to end a sentence with. The cause is often last, so a long text loses its middle."""
    text = text.strip()
    if len(text) > _QUOTE_LENGTH:
        text = f"{text[: _QUOTE_LENGTH // 2]} … {text[-_QUOTE_LENGTH // 2 :]}"
    return f'"{text}"' if text.endswith(".") else f'"{text}".'


def volume_name(facts: VolumeFacts) -> str:
    """What a person would call the volume."""
    handle = facts.backing.handle if facts.backing else ""
    return facts.claim or facts.pv or handle or facts.volume or facts.id.rpartition(" ")[2]


def volume_objects(facts: VolumeFacts) -> tuple[ObjectRef, ...]:
    """The names that a volume's row answers to, the most telling first."""
    attachment = facts.attachment.name if facts.attachment else ""
    named = (("pv", facts.pv), ("pvc", facts.claim), ("volumeattachment", attachment), ("volume", facts.volume))
    return tuple(ObjectRef(kind, name) for kind, name in named if name)
