"""Commands that are shown for copying. They are quoted for a shell, name their cluster, and hold no credential."""

import shlex
from dataclasses import dataclass

from inspector.model.text import visible


@dataclass(frozen=True, slots=True)
class Commands:
    flags: tuple[str, ...] = ()  # --context and the like, which kubectl and this program both take

    def kubectl(self, *arguments: str) -> str:
        return self._line("kubectl", arguments)

    def inspector(self, *arguments: str) -> str:
        return self._line("kube-node-inspector", arguments)

    def _line(self, program: str, arguments: tuple[str, ...]) -> str:
        return shlex.join(visible(word) for word in (program, *self.flags, *arguments))
