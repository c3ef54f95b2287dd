"""Short forms for the steps that the tests of actions repeat."""

import json

from inspector.actions.intents import WITHOUT_ARGUMENTS, parse_intent
from inspector.actions.nodes import Request, plan_nodes
from inspector.queries.acting import journal_path
from inspector.reports.previews import preview_lines
from inspector.views.cells import plain

WRITES = ("create", "update", "patch", "delete", "deletecollection")


def plan(job, action, node, *words, overwrite=False):
    intent = WITHOUT_ARGUMENTS.get(action) or parse_intent(action, words, overwrite=overwrite)
    return plan_nodes(job, [Request(node, intent)])


def apply(job, planned, typed=""):
    """The last result."""
    planned.apply(job, typed)
    return job.results[-1]


def text(planned):
    return "\n".join(map(plain, preview_lines(planned)))


def taints(lab, node):
    found = lab.get("nodes", node)["spec"].get("taints", [])
    return {f"{each['key']}={each.get('value', '')}:{each['effect']}" for each in found}


def labels(lab, node):
    return lab.get("nodes", node)["metadata"]["labels"]


def journal_lines():
    return [json.loads(line) for line in journal_path().read_text().splitlines()]


def writes(lab, user):
    """From the audit log. Reviews are POSTs that store nothing; dry runs count."""
    return [
        entry
        for entry in lab.audit(user)
        if entry["verb"] in WRITES and not entry["objectRef"]["resource"].endswith("reviews")
    ]


def is_real(request):
    """For the proxy: not a dry run."""
    return "dryRun" not in request.query
