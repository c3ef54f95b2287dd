"""Commands that are shown for copying. They are quoted for a shell, name their cluster, and hold no credential."""

import shlex
from dataclasses import dataclass

# A file does not say which context leads to its cluster, and the current one may be another.
UNKNOWN_CONTEXT = ("--context", "CONTEXT")
DEMO = ("--demo",)


@dataclass(frozen=True, slots=True)
class Commands:
    flags: tuple[str, ...] = ()  # --context and the like, which kubectl and this program both take

    def kubectl(self, *arguments: str) -> str:
        """kubectl cannot reach the demo, and without a context the command would go to the user's own cluster."""
        return _line("kubectl", *(UNKNOWN_CONTEXT if self.flags == DEMO else self.flags), *arguments)

    def inspector(self, *arguments: str) -> str:
        return _line("kube-node-inspector", *self.flags, *arguments)


def _line(*words: str) -> str:
    return " ".join(map(quoted, words))


def quoted(word: str) -> str:
    """Characters that cannot be shown are written as $'\\x1b', so that what is shown is what would run."""
    if word.isprintable():
        return shlex.quote(word)
    data = word.encode(errors="backslashreplace")
    spelled = (chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}" for byte in data)
    return f"$'{''.join(spelled)}'"
