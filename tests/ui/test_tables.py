"""Filtering, sorting and grouping by name, and the ways to each table."""

from inspector.ui.tabs import CLUSTER_VIEWS, TOP_TABS, tab_title
from tests.lab import objects
from tests.ui.driver import from_objects, running


def session_of(folder):
    kernels = {"a": "6.1.150", "b": "6.1.9", "c": "6.1.150"}
    nodes = [objects.node(name, status={"nodeInfo": {"kernelVersion": each}}) for name, each in kernels.items()]
    pods = [
        objects.pod("web", "a", "shop", memory="1Gi"),
        objects.pod("db", "b", "shop", memory="15Gi"),
        objects.pod("job", "c", "batch", memory="8Gi"),
    ]
    return from_objects(folder / "dump.json", [*nodes, *pods])


def shown(user):
    return [entry.id[1] for entry in user.app.workspace.upper.table.entries]


async def test_filter_sort_and_group_by_name(tmp_path):
    async with running(session_of(tmp_path), (80, 24)) as user:
        await user.burst("/kern", "tab", "=*150", "enter", "ctrl+a")
        assert user.app.selected.nodes == ["a", "c"]
        await user.press("ctrl+a", "omem", "enter")
        assert shown(user) == ["c", "a"] and "MEM REQ↓" in user.text and "KERNEL" in user.text
        await user.press("/mem>lots")
        assert "mem> needs a percentage" in user.text
        await user.burst("escape", ":group kernel", "enter")
        await user.press("enter")
        assert shown(user) == ["b"]
        await user.press("P", ":group namespace", "enter")
        assert user.cursor.split() == ["shop", "2", "-"]
        await user.press("enter")
        assert sorted(shown(user)) == ["shop/db", "shop/web"]


async def test_every_table_is_near_and_all_tabs_fit_120_columns(tmp_path):
    async with running(session_of(tmp_path)) as user:
        assert user.lines[1].split()[: len(TOP_TABS)] == [*map(tab_title, TOP_TABS)]
        for name, each in CLUSTER_VIEWS.items():
            await user.burst(*([each.key] if each.key else ["v", *name[:3], "enter"]))
            assert user.app.workspace.top_tab == name
