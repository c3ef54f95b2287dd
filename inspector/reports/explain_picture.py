"""The chain pod → claim → volume → node as a picture, with the broken link marked."""

from collections.abc import Sequence

from inspector.analysis.explain.chain import Chain
from inspector.analysis.explain.links import ChainLink, LinkHealth, PodClaimLink, VolumeLink
from inspector.views.cells import Cell, Span, Tone
from inspector.views.pages.layout import aligned

_NOUNS = {"pod": "pod", "pvc": "claim", "pv": "PV", "node": "node"}
_MARKS = {
    LinkHealth.OK: Span("✓ ", Tone.GOOD),
    LinkHealth.BROKEN: Span("✗ ", Tone.BAD),
    LinkHealth.UNKNOWN: Span("? ", Tone.WARN),
}
_LONGEST_STATE = 17


def chain_picture(chain: Chain) -> list[Cell]:
    """Each link with its state, and an arrow under the one that the trouble most likely comes from."""
    path, broken = _path(chain), chain.broken
    if chain.subject.kind == "node" or len(path) < 2:
        return []
    states = [each.state[:_LONGEST_STATE] for each in path]
    nouns: list[Cell] = []
    for link, state in zip(path, states, strict=True):
        noun = "volume" if isinstance(link, VolumeLink) else _NOUNS.get(link.object.kind, link.object.kind)
        arrow = "" if link is path[-1] else " " + "─" * max(1, len(state) - len(noun) - 4) + "▶"
        nouns.append([_MARKS[link.health], Span(noun, Tone.HEADING), Span(arrow, Tone.DIM)])
    rows: list[list[Cell]] = [nouns, [Span(state, Tone.DIM) for state in states]]
    if broken is not None:
        rows.append([Span("▲ broken" if link is broken else "", Tone.BAD) for link in path])
    return ["", *aligned(rows)]


def _path(chain: Chain) -> list[ChainLink]:
    """One way through the chain: by the broken link, or else by the first claim."""
    if not chain.links:
        return []
    subject, *rest = chain.links
    branches: list[list[ChainLink]] = [[]]  # the first is what comes before a pod's claims, such as its own node
    for link in rest:
        if isinstance(link, PodClaimLink):
            branches.append([])
        branches[-1].append(link)
    own, *claims = branches
    branch = next((each for each in claims if _has(each, chain.broken)), claims[0] if claims else [])
    links = [*branch, *own]
    volumes = [each for each in links if isinstance(each, VolumeLink)]
    nodes = [each for each in links if each.object.kind == "node"]
    storage = [each for each in branch if isinstance(each, PodClaimLink)]
    # A volume that waits on one node and is held on another shows twice.
    shown = [*storage, *_some(volumes, 2, chain.broken), *_some(nodes, 1, chain.broken)]
    if chain.broken is not None and not _has([subject, *shown], chain.broken):
        shown.insert(len(storage), chain.broken)
    return [subject, *shown]


def _some(links: Sequence[ChainLink], count: int, broken: ChainLink | None) -> list[ChainLink]:
    """The first few, with the broken one among them."""
    if broken is not None and _has(links[count:], broken):
        return [*links[: count - 1], broken]
    return list(links[:count])


def _has(links: Sequence[ChainLink], link: ChainLink | None) -> bool:
    return any(each is link for each in links)
