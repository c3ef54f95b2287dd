"""`explain KIND/NAME`: why an object is as it is."""

import click

from inspector.cli.common import Command, options_without_selector

# What users may type, without a final s, and the kind that an ObjectRef has for it.
_KINDS = {
    **dict.fromkeys(("pod", "po"), "pod"),
    **dict.fromkeys(("node", "no"), "node"),
    "nodeclaim": "nodeclaim",
    "machine": "machine",
    **dict.fromkeys(("pvc", "persistentvolumeclaim"), "pvc"),
    **dict.fromkeys(("pv", "persistentvolume"), "pv"),
    **dict.fromkeys(("volumeattachment", "va"), "volumeattachment"),
}
_FORMS = "pod/NAME, pvc/NAME, pv/NAME, node/NAME, nodeclaim/NAME, machine/NAME or volumeattachment/NAME"


@click.command(
    cls=Command,
    help=f"Say why a pod, claim, volume or node is stuck, and what was checked.\n\nOBJECT is {_FORMS}. Without -n, a "
    "name is looked for in the context's namespace, and then in all.",
    epilog="""
    explain pod/db-0 -n shop
    explain pvc/shop/data-db-0 -o json
    explain node/worker-7 --from incident.yaml
    """,
)
@click.argument("words", metavar="OBJECT", nargs=-1, required=True)
@click.option("-o", "--output", type=click.Choice(["text", "json", "yaml"]), default="text")
def explain(words: tuple[str, ...], output: str) -> None:
    typed, _, name = "/".join(words).partition("/")
    kind = _KINDS.get(typed.lower().removesuffix("s"))
    if kind is None or not name or len(words) > 2:
        raise click.UsageError(f"{' '.join(words)!r} is not {_FORMS}.")

    from inspector.cli import console
    from inspector.model.kinds import CORE_KINDS
    from inspector.model.refs import ObjectRef
    from inspector.queries.explain import load_and_explain
    from inspector.reports.explain import as_page, as_record
    from inspector.reports.formats import as_answer, as_document
    from inspector.views.gaps import gaps

    with console.opened(options_without_selector(harmless=True)) as session:
        found = load_and_explain(session, ObjectRef(kind, name))
        if output == "text":
            console.show(as_answer(as_page(found), session.store.node_names()))
        else:
            console.show(as_document(as_record(found), output))
        for line in gaps(session.store, CORE_KINDS, session.now()):
            console.say(line)
