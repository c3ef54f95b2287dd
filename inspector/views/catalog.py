"""The views by name. Each lives in the module of that name as VIEW, and is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from inspector.views.base import View

GET_VIEWS = (
    "nodes",
    "pools",
    "pods",
    "pending",
    "workloads",
    "budgets",
    "volumes",
    "leases",
    "drivers",
    "events",
    "devices",
    "endpoints",
    "images",
    "static-pods",
    "access",
)
APP_VIEWS = (*GET_VIEWS, "findings", "timeline")
_SHORT_NAMES = {
    "no": "nodes",
    "po": "pods",
    "pdb": "budgets",
    "ev": "events",
    "ep": "endpoints",
    "vol": "volumes",
    "va": "volumes",
}


def view_name(typed: str, names: tuple[str, ...] = GET_VIEWS) -> str | None:
    """Takes the singular, and kubectl's short names."""
    typed = typed.lower()
    return next((name for name in (typed, f"{typed}s", _SHORT_NAMES.get(typed)) if name in names), None)


def view_named(name: str) -> "View[Any]":
    return cast("View[Any]", import_module(f"inspector.views.{name.replace('-', '_')}").VIEW)
