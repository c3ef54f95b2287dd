"""Text from a cluster or a file, written so that Markdown shows it as it is."""

import re

from inspector.model.text import visible

# With the colon, the at sign and the dot after www, so that nothing turns into a link or a mention by itself.
# A colon between digits is that of a time.
_SPECIAL = re.compile(r"[\\`*_{}\[\]()#+!|~$@]|(?<!\d):(?=\S)|:(?=[^\s\d])|(?<=www)\.", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def markdown_text(text: str) -> str:
    return _SPECIAL.sub(lambda match: f"\\{match[0]}", visible(text)).translate(_ENTITIES)


def markdown_code(text: str) -> str:
    """A code span for what is plainly safe in one; some renderers differ on the rest."""
    return f"`{text}`" if re.fullmatch(r"[\w ./:=,^#'@+-]+", text, re.ASCII) else markdown_text(text)
