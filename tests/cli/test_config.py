import pytest

from inspector.config.file import find_config, read_config, resembles_read_only
from inspector.config.read_only import read_only_reason
from inspector.config.settings import Settings
from inspector.ui.commands import COMMANDS
from inspector.views.catalog import APP_VIEWS


def reason(config, context="dev"):
    return read_only_reason(False, config, context=context, cluster="c", server="https://k8s.example")


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (b'# read_only\n\nread_only = ["prod"]', 3, "unknown setting `read_only`"),
        (b'theme = "a"\nread-only = true', 2, "read-only: expected"),
        (b'read-only = "prod"', 1, "read-only: expected"),
        (b'theme = "a"\nread-only = ["prod"', 2, "array"),
        (b'theme = "a"\ntheme = "b"', 2, "overwrite"),
        (b'version = "1"', 1, "version: expected `int`"),
        ('version = 1\ntheme =\xa0"a"'.encode(), 2, "no-break space"),
        (b"version = 2", 1, "reads version 1 only"),
        (b"[thresholds]\nerror-seconds = 5\nvolume-seconds = -1", 3, "thresholds.volume-seconds"),
        (b'[thresholds]\nerror-seconds = 5\nread-only = ["prod"]', 3, "under the table [thresholds]"),
        (b'[columns]\nnodes = ["name"]\nread-only = ["*"]', 3, "under the table [columns]"),
        (b'[columns]\nReadOnly = ["prod"]', 2, "under the table [columns]"),
        (b'[columns]\nraed_onyl = ["prod"]', 2, "under the table [columns]"),
        (b'[columns]\nprotected = ["prod-*"]', 2, "under the table [columns]"),
        (b'[keys]\nread-only = "*"', 2, "under the table [keys]"),
        (b'[[ignore]]\nrule = "a"\nread-only = ["*"]', 3, "under the table [ignore]"),
        (b'readonly = ["prod"]', 1, "unknown setting `readonly`"),
        (b"version = " + b"1" * 5000, 1, "digits"),
        (b'[[ignore]]\nnode = "a"', 1, "missing required field `rule`"),
        (b'theme = "a"\n# caf\xe9', 2, "not UTF-8"),
    ],
)
def test_a_mistake_is_located_and_makes_everything_read_only(tmp_path, content, line, words):
    (path := tmp_path / "config.toml").write_bytes(content)
    config = read_config(path)
    assert config.mistake.startswith(f"{path}, line {line}: ")
    assert words in config.mistake
    assert config.settings == Settings()
    assert config.mistake in reason(config)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_editors_write_is_read(tmp_path, encoding):
    (path := tmp_path / "config.toml").write_bytes('version = 1\r\nread-only = ["prod-*"]\r\n'.encode(encoding))
    config = read_config(path)
    assert (reason(config), "'prod-*'" in reason(config, "PROD-eu")) == ("", True)


def test_only_a_file_that_is_absent_is_no_mistake(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    assert read_config(tmp_path / "absent" / "config.toml").mistake == ""
    for path in (tmp_path, tmp_path / "link", tmp_path / "link" / "config.toml"):
        assert read_config(path).mistake.startswith(f"{path}: ")
    assert read_config(tmp_path / "absent", required=True).mistake


def test_get_reports_a_mistake_and_goes_on(cli, tmp_path):
    (path := tmp_path / "config.toml").write_text("colums = 1")
    result = cli("get", "nodes", "--demo", env={"KUBE_NODE_INSPECTOR_CONFIG": path})
    assert (result.returncode, "worker-7" in result.stdout) == (0, True)
    assert f"{path}, line 1: unknown setting `colums`" in result.stderr


def test_columns_are_chosen_in_the_file(cli, tmp_path):
    (path := tmp_path / "config.toml").write_text('[columns]\nnodes = ["name", "pool", "cpu-req"]')
    assert cli("get", "nodes", "--demo", "--config", path).stdout.splitlines()[0].split() == [
        "NAME",
        "POOL",
        "CPU",
        "REQ",
    ]


@pytest.mark.parametrize("pattern", ["https://k8s.example", "https://k8s.example/", "https://k8s.example/*"])
def test_a_server_matches_with_or_without_its_last_slash(tmp_path, pattern):
    (path := tmp_path / "config.toml").write_text(f'read-only = ["{pattern}"]')
    assert "matches the server" in reason(read_config(path))


def test_no_real_name_is_taken_for_read_only():
    thresholds = Settings().thresholds.__struct_encode_fields__
    assert list(filter(resembles_read_only, [*COMMANDS, *APP_VIEWS, *thresholds, "rule", "node"])) == []


@pytest.mark.parametrize("name", ["READ_ONLY", "READONLY", "READ_ONYL"])
@pytest.mark.parametrize(("value", "read_only"), [("1", True), ("ture", True), ("flase", True), ("False", False)])
def test_a_misspelt_variable_or_value_is_read_only(monkeypatch, name, value, read_only):
    monkeypatch.setenv(f"KUBE_NODE_INSPECTOR_{name}", value)
    assert bool(reason(find_config(None))) == read_only


def test_a_file_under_a_mistaken_name_is_read_only():
    folder = find_config(None).path.parent
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text("read-only: ['*']")
    assert "config.yaml is not read" in reason(find_config(None))


def test_a_misplaced_key_stops_a_drain(cli, tmp_path):
    (path := tmp_path / "config.toml").write_text('[columns]\nnodes = ["name"]\nread-only = ["*"]')
    result = cli("drain", "worker-1", "--demo", "--yes", "--config", path)
    assert (result.returncode != 0, "read-only" in result.stderr, "cordoned" in result.stdout) == (True, True, False)
