"""The real kube-scheduler as an oracle: it says which nodes pass its filters for each pod, and binds nothing."""

import json
import re
import threading
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab.waiting import wait_for

REFUSAL = "refused by the oracle"


@dataclass
class Verdict:
    fitting: set  # the nodes that passed every filter
    counts: Counter  # of the others, by the scheduler's words for the first filter that failed
    rejection: str  # what it said in place of counts, if it tried no node


def ask_scheduler(lab):
    """A Verdict for each pod without a node, by "namespace/name". The lab's own scheduler must not be running.

    The scheduler starts after all objects exist, so it sees them all. An extender then gets the nodes that passed and
    refuses them, so that every pod is judged against the same cluster.
    """
    passed = {}

    class Extender(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            passed.setdefault(_key(asked["Pod"]), set()).update(asked["NodeNames"])
            reply = {"NodeNames": [], "FailedAndUnresolvableNodes": dict.fromkeys(asked["NodeNames"], REFUSAL)}
            body = json.dumps(reply).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def messages():
        lab.processes.check()
        found = {_key(pod): _message(pod) for pod in lab.list("pods", fieldSelector="spec.nodeName=")}
        return all(found.values()) and found

    with ThreadingHTTPServer(("127.0.0.1", lab.processes.port()), Extender) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        lab.start_scheduler(
            percentageOfNodesToScore=100,
            podInitialBackoffSeconds=600,
            podMaxBackoffSeconds=600,
            extenders=[{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True, "httpTimeout": "120s"}],
            profiles=[{"schedulerName": "default-scheduler", "plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
        )
        try:
            said = wait_for(messages, "the scheduler to try every pod", timeout=240, interval=0.5)
        finally:
            lab.stop_scheduler()
            server.shutdown()
    return {key: _verdict(passed.get(key, set()), message) for key, message in said.items()}


def _key(pod):
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _message(pod):
    conditions = pod["status"].get("conditions", [])
    return next((each.get("message") for each in conditions if each["type"] == "PodScheduled"), None)


def _verdict(fitting, message):
    text = message.partition("nodes are available:")[2].strip().removesuffix(".")
    if text and not text[0].isdigit():
        return Verdict(fitting, Counter(), text)
    entries = (entry.partition(" ") for entry in re.split(r", (?=\d+ )", text) if entry)
    counts = Counter({words: int(count) for count, _, words in entries if words != REFUSAL})
    return Verdict(fitting, counts, "" if "nodes are available" in message else message)
