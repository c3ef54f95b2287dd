"""A shell command of the user's own, run for a node or a pod. It passes our gate by, so it is guarded here."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from inspector.actions.job import Job, Result
from inspector.actions.journal import Entry, Outcome
from inspector.background import processes
from inspector.kube.scrub import scrub
from inspector.model.errors import RefusedError
from inspector.model.node import Node
from inspector.model.pod import Pod
from inspector.model.secrets import mask_secrets

# The journal's action for the one command that is known to change nothing.
DESCRIBING = "describe"
_MOST_OUTPUT = 1 << 20


@dataclass(frozen=True)
class UserCommand:
    """A command line and its object. The shell gets the line as it was written, and cluster text only in variables."""

    line: str
    node: Node | None = None
    pod: Pod | None = None

    def variables(self, context: str) -> dict[str, str]:
        """All five are always set, so that none is inherited from the user's shell and names another object."""
        node, pod = self.node, self.pod
        node_of_pod = pod.spec.node_name if pod else ""
        found = {
            "NODE": node.name if node else node_of_pod,
            "PROVIDER_ID": node.spec.provider_id if node else "",
            "CONTEXT": context,
            "POD": pod.name if pod else "",
            "NAMESPACE": pod.metadata.namespace if pod else "",
        }
        for name, value in found.items():
            if "\0" in value:
                raise RefusedError(f"the command cannot be run: its {name} would hold a NUL character")
        return found

    def environment(self, job: Job, folder: Path) -> dict[str, str]:
        """Ours, with the variables and a KUBECONFIG whose first file is written into the folder.

        Raises RefusedError in read-only mode, for a file and in the demo.
        """
        job.refuse_if(job.read_only())
        return {**os.environ, **self.variables(job.writer.place.context), "KUBECONFIG": job.writer.kubeconfig(folder)}

    def entry(self, job: Job, action: str) -> Entry:
        """The journal's entry for running it. It is not written yet."""
        target = self.pod or self.node
        assert target is not None
        return replace(job.entry(action, target), command=masked(self.line), field_manager="")


def masked(line: str) -> str:
    """A command as the journal and previews hold it."""
    return mask_secrets(scrub(line))


def run_on_terminal(job: Job, command: UserCommand, action: str = "command") -> Result:
    """Run a command with our own input and output, and journal it. Blocks. Raises RefusedError if it may not run."""
    with tempfile.TemporaryDirectory(prefix="kube-node-inspector-") as folder:
        environment = command.environment(job, Path(folder))
        entry = job.record(command.entry(job, action))
        try:
            status = subprocess.run(command.line, shell=True, env=environment, check=False).returncode
        except KeyboardInterrupt:
            return job.conclude(entry, Outcome.CANCELLED, "the command was interrupted")
        except (OSError, ValueError) as error:
            return job.conclude(entry, Outcome.FAILED, f"the command could not be started: {error}")
    return job.conclude(entry, *outcome_of(status))


def run_for_output(job: Job, command: UserCommand, action: str = "command") -> tuple[Result, list[str]]:
    """Run a command without a terminal until it ends or the job is cancelled, and journal it. Gives what it printed."""
    with tempfile.TemporaryDirectory(prefix="kube-node-inspector-") as folder, tempfile.TemporaryFile() as output:
        environment = command.environment(job, Path(folder))
        job.stop_if_cancelled()
        entry = job.record(command.entry(job, action))
        try:
            process = subprocess.Popen(
                command.line,
                shell=True,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # so that it cannot reach our terminal, and its children end with it
            )
        except (OSError, ValueError) as error:
            return job.conclude(entry, Outcome.FAILED, f"the command could not be started: {error}"), []
        outcome = _wait_for(process, job, output.fileno())
        output.seek(0)
        lines = mask_secrets(output.read(_MOST_OUTPUT).decode(errors="replace")).expandtabs().splitlines()
        if output.read(1):
            lines.append("… The rest is left out.")
    return job.conclude(entry, *outcome), lines


def _wait_for(process: "subprocess.Popen[bytes]", job: Job, output: int) -> tuple[Outcome, str]:
    while process.poll() is None:
        if job.cancelled.wait(0.05) or os.fstat(output).st_size > _MOST_OUTPUT:
            processes.kill(process, group=True)
            process.wait()
            why = "" if job.cancelled.is_set() else f", because it printed more than {_MOST_OUTPUT >> 20} MiB"
            return Outcome.CANCELLED, f"the command was stopped{why}"
    return outcome_of(process.returncode)


def outcome_of(status: int) -> tuple[Outcome, str]:
    """What an exit status means. A negative one is a signal's number, as `subprocess` gives it."""
    if status == 0:
        return Outcome.DONE, "the command succeeded"
    how = f"was ended by signal {-status}" if status < 0 else f"failed with exit status {status}"
    return Outcome.FAILED, f"the command {how}"
