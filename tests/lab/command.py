"""Running the installed command."""

import compileall
import os
import subprocess
import sysconfig
from pathlib import Path

COMMAND = Path(sysconfig.get_path("scripts")) / "kube-node-inspector"


def environment(changes=None):
    """This process's environment with changes. None removes a variable."""
    return {key: str(value) for key, value in (os.environ | (changes or {})).items() if value is not None}


def run(*arguments, stdin=None, env=None, cwd=None, timeout=240):
    """The CompletedProcess. Its output is text, unless `stdin` is bytes."""
    return subprocess.run(
        [COMMAND, *map(str, arguments)],
        input="" if stdin is None else stdin,
        capture_output=True,
        encoding=None if isinstance(stdin, bytes) else "utf-8",
        env=environment(env),
        cwd=cwd,
        timeout=timeout,
    )


def compile_package():
    """As an installer would. Under PYTHONDONTWRITEBYTECODE, every start would otherwise compile the checkout again."""
    compileall.compile_dir(Path(__file__).parents[2] / "inspector", quiet=1)
