"""A real Kubernetes control plane for tests. docs/testing.md is the guide."""

from tests.lab.client import ApiError, Client
from tests.lab.cluster import Lab
from tests.lab.scope import Scope
from tests.lab.users import User
from tests.lab.waiting import wait_for

__all__ = ["ApiError", "Client", "Lab", "Scope", "User", "wait_for"]
