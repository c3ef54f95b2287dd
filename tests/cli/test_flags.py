"""Boolean flags and short options, as kubectl's users write them."""

import click
import pytest

from inspector.cli.flags import in_clicks_spelling
from inspector.cli.main import COMMANDS, root


def find(name):
    return root.get_command(click.Context(root, resilient_parsing=True), name)


def respelt(line):
    return " ".join(in_clicks_spelling(root, line.split(), find))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_last_value_of_every_flag_wins(name):
    for option in find(name).params:
        if getattr(option, "is_flag", False) and option.name != "read_only":
            for first in option.opts:
                for last in option.opts:
                    assert respelt(f"{name} {first} {last}=false") == name
                    assert respelt(f"{name} {first}=false {last}=true") == f"{name} {last}"


@pytest.mark.parametrize("value", ["1", "t", "T", "true", "TRUE", "True", "0", "f", "F", "false", "FALSE", "False"])
def test_each_spelling_means_what_it_does_to_kubectl(value, api_lab, api_scope):
    node = api_scope.node()
    api_scope.pod("bare", node)
    words = ["drain", node, "--dry-run=client", "--force", f"--force={value}"]
    on = api_lab.kubectl(*words, check=False).returncode == 0
    assert ("--force" in respelt(" ".join(words)).split()) == on


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("--demo get nodes --demo=false", "get nodes"),
        ("--context drain --demo=false get nodes", "--context drain get nodes"),
        ("--read-only cordon a --readonly=false", "--read-only cordon a"),
        ("cordon a --read-only=false", "cordon a"),
        ("cordon a --read-only=T", "cordon a --read-only"),
        ("drain a --force --pod-selector --force=false", "drain a --force --pod-selector --force=false"),
        ("label a --overwrite -- --overwrite=false", "label a --overwrite -- --overwrite=false"),
        ("cordon --dry-run a", "cordon --dry-run=server a"),
        ("cordon a --dry-run=F --dry-run=1", "cordon a --dry-run=none --dry-run=server"),
        ("cordon a --context --dry-run", "cordon a --context --dry-run"),
        ("cordon -yl=a=b", "cordon -y -l a=b"),
        ("get pods -Anshop -o=json", "get pods -A -n shop -o json"),
    ],
)
def test_values_and_what_follows_two_dashes_are_left_alone(line, meant):
    assert respelt(line) == meant


def test_the_command_obeys(cli):
    words = ["drain", "worker-3", "--demo", "--dry-run", "--ignore-daemonsets", "--delete-emptydir-data"]
    refused = cli(*words, "--ignore-daemonsets=false")
    assert refused.returncode == 1 and "without --ignore-daemonsets" in refused.stderr
    misspelt = cli("cordon", "worker-3", "--demo", "--yes", "--read-only=yes")
    assert misspelt.returncode == 2 and "--read-only takes true or false, not 'yes'" in misspelt.stderr
