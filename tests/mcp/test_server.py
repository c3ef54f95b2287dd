"""The MCP server, as the SDK's own client sees it."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from inspector.mcp.bounds import MOST_BYTES, bounded
from inspector.mcp.tools import VIEWS
from inspector.model.errors import InputError
from tests.cli.test_secrets import troubled
from tests.lab import objects
from tests.lab.command import COMMAND
from tests.model.messages import SECRET


@contextlib.asynccontextmanager
async def connected(*arguments):
    """A function that calls a tool. The client holds each result against the tool's output schema."""
    server = StdioServerParameters(command=str(COMMAND), args=["mcp", *map(str, arguments)], env=dict(os.environ))
    async with Client(server) as client:

        async def call(tool, **given):
            result = await client.call_tool(tool, given)
            if result.is_error:
                return result.content[0].text
            assert json.loads(result.content[0].text) == result.structured_content
            return result.structured_content

        call.tools = (await client.list_tools()).tools
        yield call


async def until(ask, condition):
    async with asyncio.timeout(90):
        while not condition(answer := await ask()):
            await asyncio.sleep(0.1)
    return answer


async def test_every_tool_answers_from_one_live_session_and_nothing_is_written(api_lab, api_scope):
    node, namespace = api_scope.name("a"), api_scope.namespace
    api_scope.create(*troubled(node, namespace), objects.pod("big", None, namespace, cpu="640", age=3000))
    api_lab.patch_status("nodes", node, {"conditions": objects.node_conditions(False, ["MemoryPressure"])})
    user = api_lab.user(objects.rule("*", "*"))
    async with connected("--kubeconfig", user.kubeconfig) as call:
        answers = {
            "audit": await call("audit", node=node),
            "explain": await call("explain", kind="node", object=node),
            "fit": await call("fit", pod=f"{namespace}/big", node=node),
            "what_if": await call("what_if", mode="lose", nodes=[node]),
            "get": await call("get", view="events", node=node),
            "timeline": await call("timeline", node=node),
        }
        assert {tool.name for tool in call.tools} == set(answers)
        assert all(tool.annotations.read_only_hint for tool in call.tools)
        assert {each["coverage"]["pods"] for each in answers.values()} == {"complete"}
        assert [name for name, each in answers.items() if not each["live"]] == []
        assert "node-not-ready" in {each["rule"] for each in answers["audit"]["findings"]}
        assert [each["fits"] for each in answers["fit"]["items"]] == [False]
        assert [(each["name"], each["outcome"]) for each in answers["what_if"]["pods"]] == [("db", "ends")]
        assert (SECRET in json.dumps(answers), "array.example" in json.dumps(answers)) == (False, True)
        for view in VIEWS:
            assert isinstance((await call("get", view=view, node=node))["items"], list), view
        await call("get", view="pods", node=node, sort_by="mem")

        api_lab.patch("nodes", node, {"spec": {"unschedulable": True}})
        await until(lambda: call("timeline", node=node), lambda found: "ordon" in json.dumps(found["items"]))

    requests = api_lab.audit(user)
    others = [each for each in requests if each["verb"] not in ("get", "list", "watch")]
    assert {each["objectRef"]["resource"] for each in others} <= {"selfsubjectreviews"}  # who am I; nothing is stored
    assert not [each for each in requests if each.get("objectRef", {}).get("subresource")]
    claims = [
        each["requestURI"] for each in requests if each["verb"] == "list" and "volumeclaims" in each["requestURI"]
    ]
    assert sum("resourceVersion=0" in each for each in claims) == 1


async def test_a_lost_server_is_not_live(make_proxy, api_lab):
    proxy = make_proxy(api_lab)
    async with connected("--kubeconfig", proxy.kubeconfig) as call:
        assert (await call("get", view="nodes"))["live"]
        proxy.refuse()
        lost = await until(lambda: call("audit"), lambda found: not found["live"])
        assert lost["notKnown"]
        await until(lambda: call("audit"), lambda found: "stale" in [each["cause"] for each in found["incomplete"]])
    async with connected("--kubeconfig", proxy.kubeconfig) as call:
        assert "refused" in await call("audit")


async def test_answers_from_a_file_are_bounded_and_mistakes_are_named(tmp_path):
    nodes = [objects.node(f"n{number}", labels={"pool": f"p{number % 2}"}) for number in range(300)]
    (dump := tmp_path / "dump.json").write_text(json.dumps(objects.as_list(nodes)))
    async with connected("--from", dump) as call:
        found = await call("get", view="nodes", selector="pool=p1", sort_by="name:desc", limit=2)
        assert [each["name"] for each in found["items"]] == ["n299", "n297"]
        assert (found["leftOut"], found["live"]) == ([{"field": "items", "count": 148}], False)
        assert (found["items"][0]["pods"], found["coverage"]["pods"]) == (None, "not-collected")
        most = await call("get", view="nodes", limit=200)
        assert len(json.dumps(most)) <= MOST_BYTES
        assert len(most["items"]) + most["leftOut"][0]["count"] == 300

        assert "Did you mean nodes?" in await call("get", view="nods")
        assert "no view 'static-pods'" in await call("get", view="static-pods")
        assert "no node 'm1'" in await call("audit", node="m1")
        assert "unknown field `nod`" in await call("audit", nod="n1")
        assert "no node matches" in await call("get", view="nodes", selector="pool=none")
        assert "needs the pods" in await call("what_if", mode="lose", nodes=["n1"])
        assert "no tool 'drain'" in await call("drain", nodes=["n1"])


def test_long_and_hidden_text_is_cut_and_spelled_out():
    record = {"items": [{"message": "\x1b[2J\u202e" + "x" * 3000, "related": ["a"] * 25}] * 3}
    cut = bounded(record, 2, {})
    assert cut["items"][0]["message"].startswith("\\x1b[2J\\u202exxx")
    assert {each["field"]: each["count"] for each in cut["leftOut"]} == {
        "items": 1,
        "items[].message": 2 * 1005,
        "items[].related": 2 * 5,
    }


@pytest.mark.parametrize(
    ("hidden", "status", "said"), [("sys.modules['mcp'] = None", 2, "pip install '.[mcp]'"), ("pass", 0, "")]
)
def test_it_ends_with_its_input_or_gives_the_install_command(hidden, status, said):
    program = f"import sys; {hidden}; from inspector.cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", program, "mcp", "--demo"], input="", capture_output=True, text=True)
    assert (result.returncode, result.stdout, said in result.stderr) == (status, "", True)


async def test_an_answer_that_lacks_a_kind_is_not_live(api_lab):
    user = api_lab.user(objects.rule("get list watch", "nodes leases"))
    async with connected("--kubeconfig", user.kubeconfig) as call:
        found = await call("get", view="nodes")
        assert (found["coverage"]["pods"], found["live"]) == ("forbidden", False)


async def test_a_node_claim_is_explained_with_all_the_kinds_behind_that():
    async with connected("--demo") as call:
        [joining] = (await call("get", view="nodes", where="Joining"))["items"]
        found = await call("explain", kind="nodeclaim", object=joining["name"])
        assert "node-not-joining" in {each["rule"] for each in found["findings"]}
        assert (found["coverage"]["nodeclaims"], found["live"], found["notKnown"]) == ("complete", True, [])
        assert "no Machine 'm'" in await call("explain", kind="machine", object="m")


def test_one_huge_item_is_cut_until_it_fits():
    item = {"labels": {f"key-{n}": "v" * 63 for n in range(5000)}, "rows": [["x" * 2000] * 20] * 20}
    cut = bounded({"items": [item] * 2, "notKnown": ["a", "b"]}, 25, {})
    assert len(json.dumps(cut)) <= MOST_BYTES and cut["notKnown"] == ["a", "b"]
    left_out = {each["field"]: each["count"] for each in cut["leftOut"]}
    assert left_out["items[].labels"] + len(cut["items"][0]["labels"]) == 5000
    with pytest.raises(InputError, match="cannot be cut down to 48 kB"):
        bounded({"notKnown": ["x" * 300] * 200}, 25, {})
