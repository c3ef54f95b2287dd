"""What an input may cost. A 5,000-node cluster is about 3 GiB of indented JSON and 500,000 objects."""

from inspector.model.errors import InputError

MIB = 1 << 20

INPUT_BYTES = 16 << 30  # of one path, after expansion
EXPANSION_RATIO = 300  # real dumps compress 10 to 100 times
EXPANSION_ALLOWANCE = 64 * MIB
ARCHIVE_DEPTH = 4
BUFFERED_ZIP_BYTES = 256 * MIB  # a zip's index is at its end, so one that cannot be sought is held in memory
FILES = 500_000
OBJECTS = 2_000_000  # of one kind
OBJECT_CHARACTERS = 16 * MIB  # the API server takes 3 MiB
NESTING = 100
ALIAS_CHARACTERS = 16 * MIB


class LimitError(InputError):
    """The whole input is refused, not just the part that is too large."""


def too_deep() -> LimitError:
    return LimitError(f"it is nested deeper than the limit of {NESTING} levels")


def check_object_size(characters: int) -> None:
    if characters > OBJECT_CHARACTERS:
        raise LimitError(f"one object in it is larger than the limit of {OBJECT_CHARACTERS >> 20} MiB")
