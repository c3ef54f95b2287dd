"""Finding and reading the configuration file. A mistake in it is reported, and makes everything read-only."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from inspector.config.settings import FORMAT_VERSION, Settings
from inspector.model.errors import InputError
from inspector.model.text import decode_text

APP_NAME = "kube-node-inspector"
CONFIG_VARIABLE = "KUBE_NODE_INSPECTOR_CONFIG"


@dataclass(frozen=True)
class Config:
    path: Path
    settings: Settings = Settings()  # noqa: RUF009 (frozen)
    mistake: str = ""  # why the file could not be used; the settings are then the defaults
    text: str = ""

    def where(self, *names: str) -> str:
        """The file, and the line on which the last of these nested names stands."""
        lines = self.text.splitlines()
        line = None
        for name in names:
            pattern = re.compile(rf"^[^#]*(?<![\w-]){re.escape(name)}(?![\w-])")
            line = next((at for at in range(line or 0, len(lines)) if pattern.match(lines[at])), line)
        return str(self.path) if line is None else f"{self.path}, line {line + 1}"


def find_config(named: str | None) -> Config:
    if named and not os.path.lexists(named):
        raise InputError(f"the configuration file {named} does not exist")
    if named := named or os.environ.get(CONFIG_VARIABLE):
        return read_config(Path(named), required=True)
    import platformdirs

    return read_config(platformdirs.user_config_path(APP_NAME, appauthor=False) / "config.toml")


def read_config(path: Path, *, required: bool = False) -> Config:
    try:
        data = path.read_bytes()
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not (
            required or _is_broken_link(path) or _is_broken_link(path.parent)
        ):
            return Config(path)
        return Config(path, mistake=f"{path}: {error.strerror}")
    try:
        text = decode_text(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        return Config(path, mistake=f"{path}, line {line}: this is not UTF-8 text")
    return _parse(Config(path, text=text))


def _is_broken_link(path: Path) -> bool:
    """That is a file that cannot be read, not the absence of one."""
    return path.is_symlink() and not path.exists()


def _parse(unread: Config) -> Config:
    import tomllib

    def mistaken(message: str) -> Config:
        return Config(unread.path, mistake=message, text=unread.text)

    try:
        document = tomllib.loads(unread.text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        lines, found = unread.text.split("\n"), re.search(r"line (\d+)", str(error))
        line = int(found[1]) if found else len(unread.text.splitlines())
        cause = re.sub(r" \(at .*\)$", "", str(error))
        hint = "; it holds a no-break space" if "\xa0" in "".join(lines[line - 1 : line]) else ""
        return mistaken(f"{unread.path}, line {line}: {cause}{hint}")
    if isinstance(version := document.get("version"), int) and version != FORMAT_VERSION:
        return mistaken(f"{unread.where('version')}: this release reads version {FORMAT_VERSION} only")
    try:
        return Config(unread.path, msgspec.convert(document, Settings), text=unread.text)
    except msgspec.ValidationError as error:
        cause, _, at = str(error).partition(" - at ")
        names = re.findall(r"\.([\w-]+)", at) + re.findall(r"unknown field `(.*)`", cause)
        cause = cause.replace("Object contains unknown field", "unknown setting").replace("Object missing", "missing")
        setting = f"{at.strip('`').removeprefix('$.')}: " if at else ""
        return mistaken(f"{unread.where(*names)}: {setting}{cause[:1].lower()}{cause[1:]}")
