"""Finding and reading the configuration file. A mistake in it is reported, and makes everything read-only."""

import codecs
import os
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from inspector.config.settings import FORMAT_VERSION, Settings
from inspector.model.errors import InputError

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
        # A link that leads nowhere is a file that cannot be read, not the absence of one.
        absent = isinstance(error, FileNotFoundError) and not (path.is_symlink() or path.parent.is_symlink())
        linked_folder = isinstance(error, FileNotFoundError) and not path.is_symlink() and path.parent.is_dir()
        if (absent or linked_folder) and not required:
            return Config(path)
        return Config(path, mistake=f"{path}: {error.strerror}")
    try:
        text = data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        return Config(path, mistake=f"{path}, line {line}: this is not UTF-8 text")
    return _parse(Config(path, text=text))


def _parse(unread: Config) -> Config:
    import tomllib

    def mistaken(message: str) -> Config:
        return Config(unread.path, mistake=message, text=unread.text)

    try:
        document = tomllib.loads(unread.text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"line (\d+)", str(error))
        cause = re.sub(r" \(at .*\)$", "", str(error))
        return mistaken(f"{unread.path}, line {line[1] if line else len(unread.text.splitlines())}: {cause}")
    if document.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        return mistaken(f"{unread.where('version')}: this release reads version {FORMAT_VERSION} only")
    try:
        return Config(unread.path, msgspec.convert(document, Settings), text=unread.text)
    except msgspec.ValidationError as error:
        cause, _, at = str(error).partition(" - at ")
        names = re.findall(r"\.([\w-]+)", at) + re.findall(r"unknown field `(.*)`", cause)
        cause = cause.replace("Object contains unknown field", "unknown setting").replace("Object missing", "missing")
        setting = f"{at.strip('`').removeprefix('$.')}: " if at else ""
        return mistaken(f"{unread.where(*names)}: {setting}{cause[:1].lower()}{cause[1:]}")
