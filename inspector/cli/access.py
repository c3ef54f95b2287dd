"""`get access --confirm`."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis.inventory.access import Reach
from inspector.queries.access_review import connection_for_review, review_access
from inspector.queries.session import Session
from inspector.views.cells import Cell
from inspector.views.pages.access_review import ReviewedAccess, kubelet_path_lines, kubelet_path_records, verdict


def confirmed(session: Session, node: str, rows: Sequence[Reach]) -> tuple[ReviewedAccess, dict[str, Any], list[Cell]]:
    """The table with the server's answers, what JSON and YAML gain, and the lines to say under a table."""
    review = review_access(connection_for_review(session), node, [row.target for row in rows])
    lines = [verdict(review), *kubelet_path_lines(review)]
    return ReviewedAccess(review), {"kubeletPaths": kubelet_path_records(review)}, lines
