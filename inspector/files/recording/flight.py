"""The files of a flight recorder's folder: their names, and how they are told from anything else that lies there."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from inspector.files.format import SavedCluster
from inspector.files.inputs import single_file
from inspector.files.recording.format import HEADER_WITHIN, Part, has_header, parse_header
from inspector.model.errors import InputError
from inspector.model.units import from_epoch


@dataclass(frozen=True)
class FlightFile:
    """A file that a flight recorder wrote, or a copy of one."""

    path: str
    cluster: SavedCluster
    part: Part

    @property
    def is_original(self) -> bool:
        """Whether it still has the name that it was given. A renamed file, a copy and a link are the user's."""
        return os.path.basename(self.path) == file_name(self.part) and not os.path.islink(self.path)


def file_name(part: Part) -> str:
    return f"flight-{from_epoch(part.began):%Y%m%dT%H%M%SZ}-{part.number:06}.jsonl.gz"


def flight_file(path: str) -> FlightFile | None:
    """The file, if its header says that a flight recorder wrote it. One that is damaged must not cost the others."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as stream:
            file = single_file(stream, path)
        line = next(filter(has_header, file.head[:HEADER_WITHIN].splitlines() if file else ()), None)
        if line is None:
            return None
        header = parse_header(line, path)
    except (OSError, InputError):
        return None
    return FlightFile(path, header.cluster, header.part) if header.part else None


def candidates(folder: str) -> list[str]:
    """The paths in a folder whose names are those of recordings, unpacked or not."""
    try:
        names = os.listdir(folder)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    return [os.path.join(folder, name) for name in sorted(names) if ".jsonl" in name and not name.startswith(".")]


def flight_files(paths: Iterable[str]) -> list[FlightFile]:
    """Those of the paths that a flight recorder wrote, the oldest first."""
    return sorted(filter(None, map(flight_file, paths)), key=lambda file: (file.part.began, file.part.number))
