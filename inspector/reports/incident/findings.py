"""A report's findings, each with its course and its evidence."""

from collections import Counter
from collections.abc import Sequence

from inspector.audit.episodes import Episode
from inspector.audit.finding import Finding, Severity
from inspector.model.units import counted, duration, some_of
from inspector.reports.incident.material import Material
from inspector.reports.incident.record import FindingCard, Limits
from inspector.views.cells import natural

_CARDS_PER_RULE = 3  # beyond that, and once room is short, a rule's findings fold under its last card
_NAMED = 5
_EVIDENCE_LINES = 12


def finding_cards(material: Material, limits: Limits) -> tuple[tuple[FindingCard, ...], tuple[FindingCard, ...], str]:
    """The cards of the span's findings, those of the older warnings, and what is left out."""
    past = material.retrospect
    cards, left = _cards(material, past.episodes, limits.findings)
    background, more_left = _cards(material, past.background, limits.findings // 3)
    left += more_left
    sentences = []
    if left:
        rules = [f"{count:,} {rule}" for rule, count in left.most_common()]
        sentences.append(f"Left out for lack of room: {some_of(rules)}.")
    if notes := sum(each.severity is Severity.INFO for each in material.audit.findings):
        sentences.append(f"Not shown: {counted(notes, 'finding')} of severity info, which the command audit lists.")
    if material.audit.ignored:
        sentences.append(f"The configuration ignores {counted(material.audit.ignored, 'finding')}.")
    return cards, background, " ".join(sentences)


def told(episode: Episode, material: Material) -> str:
    """A finding's message: as it stands, or at its worst if it has ended, with the age that it reached."""
    return _shown(episode).text(episode.ended or material.audit.now)


def _shown(episode: Episode) -> Finding:
    return episode.finding if episode.ended is None else episode.worst


def _cards(material: Material, episodes: Sequence[Episode], room: int) -> tuple[tuple[FindingCard, ...], Counter[str]]:
    per_rule = _CARDS_PER_RULE if len(episodes) > room else room
    shown: dict[Episode, list[Episode]] = {}
    by_rule: dict[str, list[Episode]] = {}
    left: Counter[str] = Counter()
    for each in episodes:
        own = by_rule.setdefault(each.worst.rule, [])
        if len(shown) < room and (len(own) < per_rule or each.worst.is_incident):
            own.append(each)
            shown[each] = []
        elif own:
            shown[own[-1]].append(each)
        else:
            left[each.worst.rule] += 1
    return tuple(_card(material, each, alike) for each, alike in shown.items()), left


def _card(material: Material, episode: Episode, alike: list[Episode]) -> FindingCard:
    finding, stands = _shown(episode), episode.ended is None
    folded = []
    if members := material.retrospect.members.get(episode):
        nodes = sorted({each.worst.node for each in members}, key=natural)
        folded.append(f"It stands for the findings of {some_of(nodes, _NAMED)}. One: {told(members[0], material)}")
    if alike:
        names = list(dict.fromkeys(str(each.worst.object) for each in alike))
        standing = sum(each.ended is None for each in alike)
        folded.append(f"{len(alike):,} more of this rule, of which {standing:,} still stood: {some_of(names, _NAMED)}.")
    return FindingCard(
        finding.rule,
        episode.severity,
        str(finding.object),
        "" if finding.object.name == finding.node else finding.node,
        stands,
        _course(material, episode),
        told(episode, material),
        finding.forecast(material.audit.now) if stands else "",
        finding.remedy,
        tuple((label, value) for label, value in finding.evidence if value)[:_EVIDENCE_LINES],
        " ".join(folded),
    )


def _course(material: Material, episode: Episode) -> str:
    start, ended = episode.start, episode.ended
    parts = ["Its start is not known" if start is None else f"Began at {material.when(start)}"]
    if episode.raised is not None and start is not None and episode.raised - start >= 2:
        parts.append(f"raised at {material.when(episode.raised)}")
    if ended is None:
        parts.append(f"still stood at {material.when(material.audit.now)}")
    else:
        lasted = "" if start is None else f", after {duration(ended - start)}"
        parts.append(f"{episode.ending} at {material.when(ended)}{lasted}")
    return "; ".join(parts) + "."
