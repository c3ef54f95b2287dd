"""Installing as a user would, outside the checkout. This downloads the dependencies, so it is marked slow."""

import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.lab.programs import ORIGINAL_ENVIRONMENT
from tests.lab.terminal import Terminal

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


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
    assert in_wheel == {path.relative_to(ROOT).as_posix() for path in package}
    folders = {"inspector", "tests", "docs", "assets"}
    files = {"pyproject.toml", "README.md", "LICENSE", "Makefile", "constraints.txt", "PKG-INFO", ".gitignore"}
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
    assert "audit" in run(commands / "kubectl_complete-node_inspector", "au", cwd=tmp_path)
