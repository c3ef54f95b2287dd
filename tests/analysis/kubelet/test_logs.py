import re
from contextlib import closing

from inspector.model.decode import decode_object
from inspector.model.errors import ClusterError, UnavailableError
from inspector.model.kinds import PODS
from inspector.model.logs import ContainerLog
from inspector.queries.logs import reader as reading
from inspector.queries.logs.reader import CUT, LogReader, split_lines
from inspector.queries.logs.ring import LINE_BYTES, RING_LINES, LogLine, Ring
from inspector.queries.logs.roster import Roster
from inspector.queries.logs.targets import STREAM_LIMIT, container_names
from inspector.ui.lines import width_of
from inspector.ui.logs.pane import LogPane
from inspector.ui.panes.base import FAR
from tests.lab import objects, wait_for


class Script:
    """A source whose streams play the given answers in turn, by pod."""

    def __init__(self, **answers):
        self.answers, self.requests = answers, []

    def logs(self, request):
        self.requests.append(request)
        return Playing(self.answers[request.pod].pop(0))


class Playing:
    def __init__(self, answer):
        self.answer = answer

    def __iter__(self):
        if isinstance(self.answer, Exception):
            raise self.answer
        yield self.answer.encode()

    def abort(self):
        pass


def request(pod, follow=False):
    return ContainerLog("n", "ns", pod, "app", follow=follow)


def shown(text, size=(40, 4)):
    pane = LogPane(Script(a=[text]))
    pane.read("", [request("a")])
    wait_for(lambda: pane.drain() and len(pane.ring.lines) + pane.ring.dropped == text.count("\n"))
    return pane, lambda: ["".join(span.text for span in line.spans)[1:] for line in pane.draw(None, *size, True)]


def test_lines_are_joined_across_pieces_and_cut_when_too_long():
    pieces = [b"a\xc3", b"\xa9\r\n", *[b"x" * 65536] * 50, b"\n\xff\nend"]
    assert [line for lines in split_lines(pieces) for line in lines] == ["aé", "x" * LINE_BYTES + CUT, "\ufffd", "end"]


def test_a_resumed_stream_repeats_and_loses_nothing(captured, monkeypatch):
    monkeypatch.setattr(reading, "_RETRY_SECONDS", (0,))
    real = captured["log"].splitlines(keepends=True)
    real.insert(3, real[2].replace("line", "twin"))  # written in the same instant
    source = Script(a=["".join(real[:3]), ClusterError("cut"), "".join(real[1:]), UnavailableError("gone")])
    reader = LogReader(source, [request("a", follow=True)], merged=False)
    wait_for(lambda: "gone" in reader.problems.values())
    assert [f"{line.time} {line.text}\n" for line in reader.take()[0]] == real
    assert [each.since for each in source.requests] == ["", real[2][:30], real[2][:30], real[-1][:30]]


def test_streams_are_merged_by_time_and_tagged():
    source = Script(
        a=["2026-01-01T10:00:01Z one\n2026-01-01T10:00:03.5Z four\n"],
        b=["2026-01-01T12:00:01.25+02:00 two\n2026-01-01T12:00:03+02:00 three\n"],
        c=[ClusterError("waiting to start")],
    )
    with closing(LogPane(source)) as pane:
        pane.read("", [request(name) for name in "abc"], merged=True)
        wait_for(
            lambda: pane.drain() is not None and len(pane.ring.lines) == 4 and len(pane.draw(None, 80, 9, True)) == 5
        )
        assert ["".join(span.text for span in line.spans).strip() for line in pane.draw(None, 80, 9, True)] == [
            "✗ n ns/c app: waiting to start",
            "n ns/a app one",
            "n ns/b app two",
            "n ns/b app three",
            "n ns/a app four",
        ]


def test_every_dropped_line_is_counted():
    pane, screen = shown("".join(f"{number}\n" for number in range(RING_LINES + 500)))
    assert pane.position() == "20,000 lines · 500 dropped"
    assert screen()[-1] == str(RING_LINES + 499)
    pane.move(-FAR)
    assert screen()[0] == "500"
    assert next(pane.ring.as_text()) == "# 500 earlier lines were dropped\n"


def test_a_search_follows_the_ring():
    ring = Ring(limit=4)
    ring.narrow("ODD")
    for number in range(9):
        ring.add([LogLine("", number, "", "", "odd" if number % 2 else "even")])
    assert [line.number for line in ring.shown] == [5, 7]
    ring.narrow("!odd")
    assert [line.number for line in ring.shown] == [6, 8]


def test_wrapped_lines_scroll_row_by_row():
    pane, screen = shown("first\n" + "".join(letter * 10 for letter in "abcdef") + "\nlast\n", size=(11, 3))
    assert screen() == ["e" * 10, "f" * 10, "last"]
    pane.move(-4)
    assert screen() == ["a" * 10, "b" * 10, "c" * 10]
    pane.press("w")
    assert [row[:5] for row in screen()] == ["first", "aaaaa", "last"]


def test_a_log_cannot_steer_the_terminal():
    pane, screen = shown("\x1b[31mred\x1b[0m \x1b]52;c;x\x07 [b]\u202e\n" + "漢" * 30 + "\n")
    assert screen() == ["red \\x1b]52;c;x\\x07 [b]\\u202e", "漢" * 19, "漢" * 11]
    assert all(width_of(line.spans) <= 40 for line in pane.draw(None, 40, 4, True))
    assert "\x1b" not in "".join(pane.ring.as_text())


def test_the_cap_on_streams_keeps_troubled_pods():
    pods = [objects.pod(f"well-{number}", "n") for number in range(STREAM_LIMIT + 5)]
    pods.append(objects.pod("zz-crashing", "n", ready=False, waiting="CrashLoopBackOff"))
    pods = [decode_object(PODS, each) for each in pods]
    reader = LogReader(Script(**{pod.name: [UnavailableError("no")] for pod in pods}), (), merged=True)
    roster = Roster(reader, pods)
    roster.update(pods)
    assert (len(reader.requests), roster.left_out, reader.requests[0].pod) == (STREAM_LIMIT, 6, "zz-crashing")
    roster.update(pods[2:])
    assert (len(reader.requests), roster.left_out) == (STREAM_LIMIT, 4)


def test_a_merged_log_follows_pods_that_start_and_go():
    def pod(name, uid, **state):
        whole = objects.pod(name, "n", **state)
        whole["metadata"]["uid"] = uid
        return decode_object(PODS, whole)

    done, creating = pod("done", "1", phase="Succeeded"), pod("db", "3", phase="Pending", waiting="ContainerCreating")
    source = Script(db=[UnavailableError("not found"), "2026-01-01T10:00:01Z the next pod\n", *[""] * 50])
    reader, lines = LogReader(source, (), merged=True), []
    roster = Roster(reader, [done])
    roster.update([done, pod("db", "2")])
    wait_for(lambda: reader.problems)
    roster.update([done, creating])
    assert (reader.requests, reader.problems) == ([], {})
    roster.update([done, pod("db", "3")])
    wait_for(lambda: lines.extend(reader.take()[0]) or lines)
    reader.stop()
    assert [line.text for line in lines] == ["the next pod"]
    assert {each.pod for each in source.requests} == {"db"}


def test_the_container_that_matters_comes_first():
    spec = {"containers": [{"name": "proxy"}, {"name": "app"}], "initContainers": [{"name": "init"}]}
    whole = objects.pod("p", "n", phase=None, spec=spec, annotations={"kubectl.kubernetes.io/default-container": "app"})
    assert container_names(decode_object(PODS, whole)) == ["app", "proxy", "init"]
    whole["status"] = {"phase": "Pending", "initContainerStatuses": [{"name": "init", "state": {"running": {}}}]}
    assert container_names(decode_object(PODS, whole))[0] == "init"


def test_in_the_app(terminal, tmp_path):
    app = terminal("--demo", "--node", "worker-25", cwd=tmp_path, size=(200, 50))
    app.wait_for("CPU USE")
    app.press("9")
    app.wait_for("The kubelet is healthy")
    app.press("l")
    app.wait_for("worker-25 monitoring/prometheus-0 prometheus level=")
    app.press("/")
    app.type("slow upstream")
    app.press("enter", "ctrl+s", "enter")
    app.wait_for(re.compile(r"Saved \d+ lines"))
    [path] = tmp_path.glob("logs-*.log")
    assert {"slow upstream" in line for line in path.read_text().splitlines()} == {True}
    app.press("escape", ":")
    app.type("node-log")
    app.press("enter")
    app.wait_for("SyncLoop")
    app.press("q", "q")
    assert app.wait() == 0
