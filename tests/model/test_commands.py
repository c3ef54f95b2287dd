"""Commands that are shown for copying."""

from inspector.model.commands import DEMO, Commands


def test_kubectl_gets_no_flag_of_ours_and_does_not_lead_from_the_demo_to_a_real_cluster():
    assert Commands(DEMO).kubectl("get", "nodes") == "kubectl --context CONTEXT get nodes"
    assert Commands(DEMO).inspector("audit") == "kube-node-inspector --demo audit"
