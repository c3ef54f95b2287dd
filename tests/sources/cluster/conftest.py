from contextlib import ExitStack, closing

import pytest

from tests.sources.cluster.harness import Reader


@pytest.fixture
def read():
    """read(kubeconfig, *kinds, namespace=, follow=, **timings) starts a source."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(closing(Reader(*arguments, **options)))


@pytest.fixture
def proxy(api_lab, make_proxy):
    return make_proxy(api_lab)
