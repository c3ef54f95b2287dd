"""`explain KIND/NAME`: the chain of causes, in words."""

from typing import TYPE_CHECKING

import click

from inspector.cli.common import Command, options_without_selector

if TYPE_CHECKING:
    from inspector.model.kinds import AnyKind
    from inspector.queries.session import Session

_SHORT_NAMES = {
    "po": "pods",
    "no": "nodes",
    "pvc": "persistentvolumeclaims",
    "pv": "persistentvolumes",
    "va": "volumeattachments",
}
_FORMS = "pod/NAME, pvc/NAME, pv/NAME, node/NAME or volumeattachment/NAME"


@click.command(
    cls=Command,
    help=f"Say why a pod, claim, volume or node is stuck, or that it is healthy.\n\nOBJECT is {_FORMS}. Without -n, a "
    "name is looked for in the context's namespace, and then in all.",
    epilog="""
    explain pod/db-0 -n shop
    explain pvc/shop/data-db-0
    explain node/worker-7 --from incident.yaml
    """,
)
@click.argument("words", metavar="OBJECT", nargs=-1, required=True)
def explain(words: tuple[str, ...]) -> None:
    typed, _, name = "/".join(words).partition("/")
    typed = typed.lower().removesuffix("s")
    resource = _SHORT_NAMES.get(typed, f"{typed}s")
    if resource not in _SHORT_NAMES.values() or not name or len(words) > 2:
        raise click.UsageError(f"{' '.join(words)!r} is not {_FORMS}.")

    from inspector.cli import console
    from inspector.model.kinds import BY_NAME, CORE_KINDS
    from inspector.queries.auditing import audit_once
    from inspector.views.cells import plain
    from inspector.views.gaps import gaps
    from inspector.views.pages.explanation import explanation

    with console.opened(options_without_selector(harmless=True)) as session:
        audit_once(session)
        kind, scene = BY_NAME[resource], session.scene()
        console.show("".join(f"{plain(line)}\n" for line in explanation(scene, kind, _find(session, kind, name))))
        for line in gaps(scene.store, CORE_KINDS, scene.now):
            console.say(line)


def _find(session: "Session", kind: "AnyKind", name: str) -> str:
    """The key. A Node or PV that is gone can still be explained, if something names it."""
    from inspector.model.errors import ClusterError, InputError
    from inspector.model.kinds import NODES, PVS
    from inspector.queries.loading import no_such
    from inspector.views.gaps import gaps

    store, namespace = session.store, session.options.namespace
    objects = store.all(kind)
    if kind.namespaced and "/" not in name and namespace:
        name = f"{namespace}/{name}"
    if (
        name in objects
        or (kind is NODES and store.mentions_node(name))
        or (kind is PVS and store.links.nodes_of_pv(name))
    ):
        return name
    matches = sorted(key for key in objects if key.endswith(f"/{name}"))
    home = f"{(session.connection and session.connection.target.namespace) or 'default'}/{name}"
    if home in matches or len(matches) == 1:
        return home if home in matches else matches[0]
    if matches:
        raise InputError(
            f"{len(matches)} {kind.name} are called {name}, such as {matches[0]} and {matches[1]}: give -n"
        )
    coverage = store.coverage(kind)
    if not (coverage.covers_namespace(name.partition("/")[0]) if "/" in name else coverage.whole):
        reason = "; ".join(gaps(store, [kind], session.now()))
        raise (ClusterError if session.connection else InputError)(f"{kind.kind} {name!r} is not known. {reason}")
    raise InputError(no_such(kind.kind, name, objects if "/" in name else {key.rpartition("/")[2] for key in objects}))
