"""What could not be read of a file that was opened all the same."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class FileDamage:
    """A place in a file at which objects were lost, or may have been."""

    file: str
    cause: str
    line: int | None = None

    def __str__(self) -> str:
        if self.line is None:
            return f"{self.file}: {self.cause}"
        return f"{self.file}, line {self.line}: {self.cause}"
