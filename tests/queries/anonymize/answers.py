"""Every answer that a file gives, for holding an anonymized file against its original."""

import json
import re

from click.testing import CliRunner

from inspector.cli.main import root
from inspector.queries.anonymize.reveal import reveal
from inspector.views.catalog import GET_VIEWS

# UIDs are not in the key, and the source is another file.
_UID = re.compile(r"(?<!pvc-)\b([0-9a-f]{4})[0-9a-f]{4}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OF_THE_FILE = ("source", "cluster")


def run(*arguments, **options):
    result = CliRunner().invoke(root, [str(each) for each in arguments], catch_exceptions=False, **options)
    assert result.exit_code in (0, 1, 3), result.stderr
    return result.stdout


def answer(path, question, key=None):
    printed = run(*question, "--from", path, "-o", "json").replace(str(path), "FILE").replace(path.name, "FILE")
    printed = _UID.sub(r"\1", reveal(printed, key)[0] if key else printed)
    return {name: value for name, value in json.loads(printed).items() if name not in _OF_THE_FILE}


def questions(path):
    pending = [row for row in answer(path, ["get", "pods"])["items"] if not row["node"]]
    nodes = [row["name"] for row in answer(path, ["get", "nodes"])["items"]]
    yield from (["get", view] for view in (*GET_VIEWS, "timeline"))
    yield ["audit"]
    yield from (["fit", f"pod/{row['namespace']}/{row['name']}"] for row in pending[:6])
    if nodes:
        yield ["what-if", "lose", "--each", "node"]
        yield ["what-if", "drain", *nodes[-3:]]
        yield ["explain", f"node/{nodes[-1]}"]


def in_stand_ins(question, anonymizer):
    """The question as the vendor would ask it."""
    if question[0] in ("fit", "explain"):
        kind, _, name = question[1].partition("/")
        return [question[0], f"{kind}/{anonymizer.names([name])[0]}"]
    return [*question[:2], *anonymizer.names(question[2:])] if question[1:2] == ["drain"] else question
