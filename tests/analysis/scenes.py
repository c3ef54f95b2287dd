"""Stores and scenes from plain objects."""

import time

from inspector.analysis.timeline.history import Timeline
from inspector.audit.auditor import Auditor
from inspector.config.settings import Settings
from inspector.model import kinds
from inspector.model.changes import Health, Put, Removed, Replaced
from inspector.model.coverage import COMPLETE
from inspector.model.decode import decode_object
from inspector.store.store import Store
from inspector.views.base import ViewContext
from inspector.views.catalog import view_named
from inspector.views.rows.selection import Selection
from tests.lab import objects

LOADED = (*kinds.CORE_KINDS, kinds.STORAGE_CLASSES)


def decoded(whole):
    kind = kinds.kind_of(whole)
    return kind, decode_object(kind, whole)


def store_of(*wholes, coverage=None, at=None):
    """Every kind is complete unless `coverage` says otherwise. One that has no data loses its objects."""
    store, at = Store(), at or time.time()
    found = [decoded(whole) for whole in objects.flatten(wholes)]
    for kind in LOADED:
        known = (coverage or {}).get(kind, COMPLETE)
        if known.has_data:
            listed = [each for its_kind, each in found if its_kind is kind]
            store.apply(Put(kind, listed, at, listed=True))
            store.apply(Replaced(kind, {each.key for each in listed}, at))
        store.apply(Health(kind, known, at))
    return store


def listed_from(lab):
    return [
        item | {"apiVersion": kind.api_version(), "kind": kind.kind} for kind in LOADED for item in lab.list(kind.name)
    ]


def put(store, whole, at=0.0, listed=False):
    kind, found = decoded(whole)
    store.apply(Put(kind, [found], at, listed))


def remove(store, whole, at=0.0):
    kind, found = decoded(whole)
    store.apply(Removed(kind, [found.key], at))


def scene_of(store, now=None):
    return ViewContext(store, now or time.time(), Auditor(store, Settings()), Timeline(store))


def records(store, view, node=None):
    """What `get VIEW -o json` prints as its items."""
    scene, view = scene_of(store), view_named(view)
    return [view.record(row, scene) for row in Selection(node).all_rows(view, scene)]
