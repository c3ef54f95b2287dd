import msgspec

from inspector.audit.rule import all_rules
from inspector.config.thresholds import Thresholds
from tests.audit.rules_page import PAGE, current_page


def test_the_page_is_in_step_with_the_code():
    assert PAGE.read_text(encoding="utf-8") == current_page(), "run: python -m tests.audit.rules_page"


def test_every_rule_and_threshold_is_described():
    assert all(rule.summary.endswith(".") for rule in all_rules().values())
    for field in msgspec.structs.fields(Thresholds):
        assert f"| `{field.encode_name}` | {field.default} |" in PAGE.read_text(encoding="utf-8")
