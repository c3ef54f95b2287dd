"""Real clusters' long names on a narrow screen, and the widths of columns."""

import pytest
from msgspec.structs import replace

from inspector.model.changes import Put
from inspector.model.kinds import NODES
from inspector.views.cells import Span, Tone, plain
from inspector.views.rows.names import short_names, shortened_in_sentences
from tests.lab import objects
from tests.ui.driver import running, still_demo
from tests.ui.small_cluster import NAMES, cluster, session_of


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["worker-1", "worker-2"], ["worker-1", "worker-2"]),
        (["ip-10-0-0-1.eu-west-1.compute.internal", "bastion"], ["ip-10-0-0-1", "bastion"]),
        (["gke-prod-default-pool-1a2b-x1zq", "gke-prod-default-pool-1a2b-x2zq"], ["…x1zq", "…x2zq"]),
        (["a.rack-1.eu.example.com", "a.rack-2.eu.example.com"], ["a.rack-1", "a.rack-2"]),
        (["10.0.0.1", "ip-10-0-0-2.ec2.internal"], ["10.0.0.1", "ip-10-0-0-2"]),
        (["gke-prod-default-pool-1a2b-x1zq"], ["gke-prod-default-pool-1a2b-x1zq"]),
    ],
)
def test_short_names(names, expected):
    assert [short_names(names).get(name, name) for name in names] == expected


@pytest.mark.parametrize("cloud", [*NAMES, "mixed"])
async def test_no_two_rows_look_alike_at_80_columns_and_copying_keeps_the_name(tmp_path, monkeypatch, cloud):
    monkeypatch.setenv("SSH_CONNECTION", "set, so that no desktop clipboard is touched")
    names = NAMES.get(cloud) or [*NAMES["eks"][:2], *NAMES["gke"][4:8], *NAMES["aks"][4:8]]
    found = cluster(names) + [objects.lease(name) for name in names]
    async with running(session_of(tmp_path, found), (80, 24)) as user:
        for view, column in (("nodes", 0), ("leases", 1)):
            await user.press(f":{view}", "enter", "G")
            last = user.lines.index(user.cursor)
            shown = [line[1:].split()[column] for line in user.lines[last - len(names) + 1 : last + 1]]
            assert len(set(shown)) == len(names), user.text
        await user.press(":nodes", "enter", "g", "Y", "enter")
        assert user.textual.clipboard == names[0]


@pytest.mark.parametrize(("width", "status"), [(80, "Cordoned"), (120, "Ready,SchedulingDisabled")])
async def test_a_cordon_hides_no_requests_and_its_column_shrinks_again(tmp_path, width, status):
    session = session_of(tmp_path, cluster(NAMES["eks"]))
    async with running(session, (width, 24)) as user:
        before, node = user.text, session.store.nodes[NAMES["eks"][3]]
        session.store.apply(Put(NODES, [replace(node, spec=replace(node.spec, unschedulable=True))], session.now()))
        await user.settle()
        assert status in user.text and "CPU REQ" in user.text and "MEM REQ" in user.text
        session.store.apply(Put(NODES, [node], session.now()))
        await user.settle()
        assert user.lines[user.find("STATUS")[1]] in before.splitlines()


def test_sentences_give_a_long_name_once_and_commands_and_ids_keep_it():
    name = NAMES["eks"][0]
    kept = [Span(f"Node {name}", Tone.HEADING), f"  $ fence {name}", f"aws:///{name}", f"pod agent-{name}-x1", name]
    lines = shortened_in_sentences(
        [f"It is on {name}.", f"Fence ({name}).", *kept], short_names([name]), whole_once=True
    )
    assert list(map(plain, lines)) == [f"It is on {name}.", "Fence (ip-10-42-0-100).", *map(plain, kept)]


async def test_at_80_columns_the_current_tab_is_in_sight():
    async with running(still_demo(), (80, 24)) as user:
        await user.press("O")
        await user.wait_for(lambda: "Budgets  Pools" in user.text)


async def test_the_timeline_shows_new_entries_while_the_cursor_is_at_the_top(tmp_path):
    session = session_of(tmp_path, cluster(NAMES["eks"]))

    async def cordon(at):
        node = session.store.nodes[NAMES["eks"][at]]
        session.store.apply(
            Put(NODES, [replace(node, spec=replace(node.spec, unschedulable=True))], session.now() + at)
        )
        await user.settle()

    async with running(session, (80, 24)) as user:
        await user.press(":timeline", "enter")
        await cordon(3)
        assert "-103" in user.cursor
        await user.press("j", "k")
        await cordon(4)
        assert "-104" in user.cursor
        await user.press("j")
        await cordon(5)
        assert "-103" in user.cursor


async def test_at_120_columns_the_tabs_keep_their_names_and_memory_use_shows():
    async with running(still_demo()) as user:
        assert "MEM USE" in user.text and "5 Events  6 Devices  7 Endpoints  8 Images  9 Kubelet" in user.text


async def test_names_are_short_for_a_user_who_sees_only_pods(tmp_path):
    pods = [objects.pod(f"web-{n}", name) for n, name in enumerate(NAMES["eks"])]
    async with running(session_of(tmp_path, pods), (80, 24)) as user:
        await user.press("P")
        assert "ip-10-42-0-101  " in user.text
