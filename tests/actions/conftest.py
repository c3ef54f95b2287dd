import pytest

from inspector.kube.options import ConnectionOptions
from inspector.queries.acting import Acting
from inspector.queries.opening import open_session
from inspector.queries.options import Options


@pytest.fixture
def new_job():
    """new_job(kubeconfig) is a job on a connection of its own, for tests that step between preview and apply."""
    sessions = []

    def make(kubeconfig):
        options = Options(ConnectionOptions(kubeconfig=str(kubeconfig)))
        sessions.append(open_session(options, follow=False, writes=True))
        return Acting(sessions[-1]).job()

    yield make
    for session in sessions:
        session.close()
