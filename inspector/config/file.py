"""Finding and reading the configuration file. A mistake in it is reported, and makes everything read-only."""

import os
import re
import tomllib
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from inspector.config.settings import FORMAT_VERSION, Ignore, Settings
from inspector.model.errors import InputError
from inspector.model.text import decode_text

APP_NAME = "kube-node-inspector"
CONFIG_VARIABLE = "KUBE_NODE_INSPECTOR_CONFIG"
# A file of such a name may hold read-only patterns that its owner relies on.
_MISTAKEN_NAMES = ("config", "config.yaml", "config.yml", "config.json", "config.toml.txt")


@dataclass(frozen=True)
class Config:
    """The configuration file as it was read: its settings, or the mistake in it."""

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
    """The file that `--config` names, or else the variable, or else the one in the usual place."""
    if named and not os.path.lexists(named):
        raise InputError(f"the configuration file {named} does not exist")
    if named := named or os.environ.get(CONFIG_VARIABLE):
        return read_config(Path(named), required=True)
    path = platformdirs.user_config_path(APP_NAME, appauthor=False) / "config.toml"
    if not os.path.lexists(path):
        for name in _MISTAKEN_NAMES:
            if os.path.lexists(other := path.with_name(name)):
                return Config(path, mistake=f"{other} is not read: the configuration is TOML, in {path.name}")
    return read_config(path)


def read_config(path: Path, *, required: bool = False) -> Config:
    try:
        data = path.read_bytes()
    except OSError as error:
        is_absent = isinstance(error, FileNotFoundError) and not any(map(_is_broken_link, (path, *path.parents)))
        if is_absent and not required:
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
    def mistaken(message: str) -> Config:
        return Config(unread.path, mistake=message, text=unread.text)

    try:
        document = tomllib.loads(unread.text)
    except (ValueError, RecursionError) as error:
        return mistaken(_syntax_mistake(unread, str(error)))
    if isinstance(version := document.get("version"), int) and version != FORMAT_VERSION:
        return mistaken(f"{unread.where('version')}: this release reads version {FORMAT_VERSION} only")
    if names := _misplaced_read_only(document):
        return mistaken(
            f"{unread.where(*names)}: `{names[-1]}` is under the table [{names[0]}], where it protects nothing. "
            "Write `read-only` at the top of the file, above the first table"
        )
    try:
        return Config(unread.path, msgspec.convert(document, Settings), text=unread.text)
    except msgspec.ValidationError as error:
        return mistaken(_setting_mistake(unread, str(error)))


def _misplaced_read_only(document: dict[str, Any]) -> tuple[str, str] | None:
    """The table and the key. A line that is added to the end of a TOML file belongs to its last table."""
    for table, content in document.items():
        for entries in content if isinstance(content, list) else [content]:
            if not isinstance(entries, dict):
                continue
            for key, value in entries.items():
                if table == "ignore" and key in Ignore.__struct_fields__:
                    continue  # `reason` is spelt much like it
                # No column's name has these characters, so the list is one of patterns, whatever its key.
                has_patterns = table == "columns" and re.search(r"\*|://", str(value))
                if has_patterns or resembles_read_only(key):
                    return table, key
    return None


def resembles_read_only(name: str) -> bool:
    """Whether someone who wrote this name may have meant `read-only`."""
    letters = re.sub(r"[^a-z]", "", name.lower())
    return letters == "ro" or "readonly" in letters or SequenceMatcher(None, letters, "readonly").ratio() >= 0.66


def _syntax_mistake(unread: Config, error: str) -> str:
    found = re.search(r"line (\d+)", error)
    line = int(found[1]) if found else len(unread.text.splitlines())
    cause = re.sub(r" \(at .*\)$", "", error)
    if "\xa0" in "".join(unread.text.split("\n")[line - 1 : line]):
        cause += "; it holds a no-break space"
    return f"{unread.path}, line {line}: {cause}"


def _setting_mistake(unread: Config, error: str) -> str:
    """From msgspec's message, which ends with the path of the value."""
    cause, _, at = error.partition(" - at ")
    names = re.findall(r"\.([\w-]+)", at) + re.findall(r"unknown field `(.*)`", cause)
    cause = cause.replace("Object contains unknown field", "unknown setting").replace("Object missing", "missing")
    setting = f"{at.strip('`').removeprefix('$.')}: " if at else ""
    return f"{unread.where(*names)}: {setting}{cause[:1].lower()}{cause[1:]}"
