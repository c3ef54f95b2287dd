import json

import pytest

from tests.analysis.kubelet.harness import CAPTURED
from tests.lab import Lab


@pytest.fixture
def captured():
    """What a real kubelet and its API server said. on_a_real_node.py tells how to capture it again."""
    return json.loads(CAPTURED.read_text())


@pytest.fixture(scope="session")
def own_lab(lab_programs):
    """Asking all nodes needs a cluster whose nodes are known. They have no address, so the server dials nothing."""
    with Lab(controllers=False) as lab:
        for name in ("real-1", *(f"other-{number}" for number in range(20))):
            lab.add_node(name)
            lab.patch_status("nodes", name, {"addresses": None})
        yield lab


@pytest.fixture
def replay(own_lab, make_proxy, captured):
    """replay(user) is a proxy that answers for real-1's kubelet, and leaves the rest to the server."""

    def make(user=None, without=()):
        proxy = make_proxy(own_lab, user)
        for path, answer in captured["answers"].items():
            if path not in without:
                body = answer if isinstance(answer, str) else json.dumps(answer)
                proxy.reply(200, body=body, path=f"/nodes/real-1/proxy/{path.partition('?')[0]}$")
        return proxy

    return make
