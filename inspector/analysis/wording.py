"""Small pieces of English that findings, explanations and plans share."""

from collections.abc import Iterable, Sequence

from inspector.model.meta import Condition
from inspector.model.pod import Pod
from inspector.model.refs import ObjectRef

_QUOTE_LENGTH = 600


def listed(names: Sequence[str], shown: int = 3) -> str:
    """Names as a phrase, such as "a, b, c and 4 more"."""
    parts = list(names) if len(names) <= shown else [*names[:shown], f"{len(names) - shown:,} more"]
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def pod_names(pods: Sequence[Pod]) -> str:
    """A phrase such as "pod shop/db-0" or "pods shop/db-0 and shop/db-1"."""
    return f"{'pod' if len(pods) == 1 else 'pods'} {listed([pod.key for pod in pods])}"


def pod_objects(pods: Iterable[Pod]) -> tuple[ObjectRef, ...]:
    return tuple(ObjectRef("pod", pod.key) for pod in pods)


def capitalized(text: str) -> str:
    """The text with a capital first letter. Unlike str.capitalize, this leaves the names in it as they are."""
    return text[:1].upper() + text[1:]


def agree(count: int, one: str, many: str) -> str:
    """The form of a word that agrees with the count, such as "is" or "are"."""
    return one if count == 1 else many


def shortened(text: str, most: int) -> str:
    """The text cut to about this length. The cause is often last, so it loses its middle."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def reason_and_message(condition: Condition) -> str:
    """What a condition says, as "Reason: message" or as much of that as it has."""
    return ": ".join(filter(None, (condition.reason, condition.message)))


def quoted(text: str) -> str:
    """Someone else's words, to end a sentence with."""
    text = shortened(text.strip(), _QUOTE_LENGTH)
    return f'"{text}"' if text.endswith(".") else f'"{text}".'
