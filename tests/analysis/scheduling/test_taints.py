import pytest

from inspector.analysis.scheduling.taints import tolerates
from inspector.model.node import Taint
from inspector.model.placement import Toleration


@pytest.mark.parametrize(
    ("taint", "operator", "bound", "tolerated"),
    [
        ("950", "Gt", "900", True),
        ("900", "Gt", "900", False),
        ("1000", "Lt", "900", False),
        ("-5", "Lt", "900", True),
        ("high", "Gt", "900", False),
        ("1_000", "Gt", "900", False),
        ("9" * 20, "Gt", "900", False),
    ],
)
def test_a_toleration_compares_the_taints_value_as_an_integer(taint, operator, bound, tolerated):
    assert tolerates(Toleration("sla", operator, bound), Taint("sla", taint, "NoSchedule")) is tolerated
