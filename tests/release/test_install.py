"""Installing as a user would, outside the checkout. This downloads the dependencies, so it is marked slow."""

import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from inspector.cli.main import COMMANDS
from tests.lab import objects
from tests.lab.programs import ORIGINAL_ENVIRONMENT
from tests.lab.terminal import Terminal

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
# Between them, they read every template and table that the package holds.
EXAMPLES = [
    *(f"{line} --demo" for line in (
        "get pools", "explain node/worker-7", "fit -f pod.json", "what-if lose worker-3", "audit -o prometheus",
        "snapshot saved.yaml --anonymize", "record saved.jsonl --for 1s", "report report.html", "report report.md",
        "cordon worker-3 --yes", "uncordon worker-3 --yes", "label worker-3 a=b --yes", "annotate worker-3 a=b --yes",
        "taint worker-3 a:NoSchedule --yes", "drain worker-3 --dry-run", "roll worker-3 --dry-run",
    )),
    "diff saved.yaml saved.yaml",
    "reveal saved.yaml",
    "completion bash",
]  # fmt: skip


def run(*arguments, cwd, env=None):
    result = subprocess.run(list(map(str, arguments)), cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The wheel is built from the sdist. The git URL gives the last commit."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, cwd=ROOT, env=ORIGINAL_ENVIRONMENT)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz")), "git": f"git+{ROOT.as_uri()}"}


def install(installer, source, folder):
    """The folder with the commands. The installer gets the user's own settings, such as a proxy or an index."""
    commands, env = folder / "bin", dict(ORIGINAL_ENVIRONMENT)
    if installer == "pip":
        run(sys.executable, "-m", "venv", folder, cwd=folder)
        arguments = [commands / "python", "-m", "pip", "install", "--constraint", ROOT / "constraints.txt"]
    elif not shutil.which(installer):
        pytest.skip(f"{installer} is not installed")
    elif installer == "pipx":
        arguments = ["pipx", "install", "--python", sys.executable]
        env |= {"PIPX_HOME": folder / "pipx", "PIPX_BIN_DIR": commands, "PIPX_MAN_DIR": folder / "man"}
        env["PIPX_DEFAULT_BACKEND"] = "pip"
    else:
        arguments = ["uv", "tool", "install", "--python", sys.executable]
        env |= {"UV_TOOL_DIR": folder / "uv", "UV_TOOL_BIN_DIR": commands}
    run(*arguments, source, cwd=folder, env=env)
    return commands


def test_what_the_archives_hold(sources):
    with tarfile.open(sources["sdist"]) as sdist, zipfile.ZipFile(sources["wheel"]) as wheel:
        in_sdist = {name.partition("/")[2] for name in sdist.getnames()}
        in_wheel = {name for name in wheel.namelist() if ".dist-info/" not in name}
    package = (path for path in (ROOT / "inspector").rglob("*") if path.is_file() and path.suffix != ".pyc")
    schemas = {f"inspector/schemas/{path.name}" for path in (ROOT / "assets/schemas").iterdir()}
    assert in_wheel == {path.relative_to(ROOT).as_posix() for path in package} | schemas
    folders = {"inspector", "tests", "docs", "assets"}
    files = {"pyproject.toml", "README.md", "LICENSE", "Makefile", "constraints.txt", "PKG-INFO", ".gitignore"}
    files |= {"CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"}
    assert {name.partition("/")[0] for name in in_sdist} == folders | files
    assert [name for name in in_sdist if "/." in name or "__pycache__" in name] == []


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
@pytest.mark.parametrize("installer", ["pip", "pipx", "uv"])
def test_it_runs_the_demo_and_reads_a_cluster(installer, source, sources, api_lab, api_scope, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    commands = install(installer, sources[source], tmp_path)
    with Terminal([commands / "kube-node-inspector", "--demo"], cwd=tmp_path) as app:
        app.wait_for("NotReady")
        app.press("q")
        assert app.wait() == 0
    node, plugin = api_scope.node(), commands / "kubectl-node_inspector"
    assert node in run(plugin, "get", "nodes", "-o", "yaml", "--kubeconfig", api_lab.kubeconfig, cwd=tmp_path)
    (tmp_path / "pod.json").write_text(json.dumps(objects.pod("new")))
    for line in EXAMPLES:
        result = subprocess.run([plugin, *line.split()], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode in (0, 1) and "Traceback" not in result.stderr, (line, result.stderr)
    assert {line.split()[0] for line in EXAMPLES} >= set(COMMANDS) - {
        "mcp",
        "doctor",
        "fence",
        "unfence",
        "evict",
        "undo",
    }
    assert "<style" in (tmp_path / "report.html").read_text()
    without_extra = subprocess.run([plugin, "mcp", "--demo"], capture_output=True, text=True)
    assert (without_extra.returncode, "[mcp]" in without_extra.stderr) == (2, True)
    assert "audit" in run(commands / "kubectl_complete-node_inspector", "au", cwd=tmp_path)
