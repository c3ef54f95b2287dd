"""Writes the part of docs/rules.md that describes the rules: `python -m tests.audit.rules_page`."""

from itertools import groupby
from operator import attrgetter
from pathlib import Path

from inspector.audit.rule import all_rules

PAGE = Path(__file__).parents[2] / "docs" / "rules.md"
MARK = "<!-- The rest is written by `python -m tests.audit.rules_page`. -->\n"


def current_page():
    by_subject = attrgetter("subject")
    parts = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK]
    for subject, rules in groupby(sorted(all_rules().values(), key=by_subject), by_subject):
        title = " ".join(word.upper() if word in ("csi", "dra") else word for word in subject.split())
        parts.append(f"## {title[0].upper()}{title[1:]}\n")
        for rule in rules:
            needs = ", ".join(kind.name for kind in rule.needs)
            parts.append(f"### `{rule.id}`\n\n{rule.description}\n\nNeeds: {needs}.\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
