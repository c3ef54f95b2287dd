# Example rules for the output of `kube-node-inspector audit -o prometheus`, run every five minutes.
groups:
  - name: kube-node-inspector
    rules:
      - alert: NodeAuditCritical
        expr: kube_node_inspector_finding{severity="critical"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.rule }} on {{ $labels.object }}. Run kube-node-inspector audit for the cause and the remedy."
      - alert: NodeAuditWarning
        expr: kube_node_inspector_finding{severity="warning"} > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.rule }} on {{ $labels.object }} has lasted for half an hour."
      # Without the next three, a silence of the two above proves nothing.
      - alert: NodeAuditBlind
        expr: kube_node_inspector_audit_incomplete == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The node audit is incomplete ({{ $labels.cause }}), so faults may go unreported."
      - alert: NodeAuditRulesUnchecked
        expr: count without (rule) (kube_node_inspector_rule_checked == 0) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "{{ $value }} rules of the node audit lack data. Run kube-node-inspector doctor."
      - alert: NodeAuditNotRunning
        expr: time() - kube_node_inspector_audit_timestamp_seconds > 900 or absent(kube_node_inspector_audit_timestamp_seconds)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The node audit has not run for 15 minutes."
