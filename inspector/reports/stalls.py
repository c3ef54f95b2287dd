"""The pools that cannot grow for a pod, in JSON and YAML."""

from typing import Any

from inspector.analysis.managers.arrival_wording import stall_text
from inspector.analysis.managers.prospect import Prospect


def stall_records(prospect: Prospect | None) -> list[dict[str, Any]]:
    stalls = prospect.stalls if prospect else ()
    return [{"pool": str(each.pool), "cause": str(each.cause), "message": stall_text(each)} for each in stalls]
