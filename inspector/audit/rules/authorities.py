"""The certificate authorities that the API server trusts for its clients."""

from collections.abc import Iterator

from inspector.analysis.inventory.certificates import Certificate, cluster_authorities
from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding, Severity
from inspector.audit.rule import Scope, rule
from inspector.model.kinds import AUTHENTICATION
from inspector.model.refs import ObjectRef
from inspector.model.units import rfc3339

_URGENT_SECONDS = 7 * 86400
_AT_STAKE = {
    "client": "Kubelets and users whose certificates it signed cannot authenticate after that.",
    "request-header": "Aggregated APIs, such as metrics-server, refuse the API server after that.",
}


@rule("ca-expiring", needs=(AUTHENTICATION,), scope=Scope.CLUSTER)
def ca_expiring(context: RuleContext) -> Iterator[Finding]:
    """A certificate authority that the API server trusts for clients or request headers has expired, or soon will.

    The certificates are read from the ConfigMap `kube-system/extension-apiserver-authentication`. The finding is a
    warning within `ca-expiry-seconds` of the expiry, and critical in the last week.

    During a rotation, the bundle also holds a CA that lasts longer, and the finding is only information. It is then not
    raised at all if that CA has the same subject, or once the old one has expired.
    """

    def ends_within(certificate: Certificate, seconds: float) -> bool:
        return context.lasted(certificate.not_after, -seconds)

    for config in context.store.all(AUTHENTICATION).values():
        for purpose, bundle in cluster_authorities(config).items():
            ending = [each for each in bundle.certificates if ends_within(each, context.thresholds.ca_expiry_seconds)]
            lasting = {each.subject for each in bundle.certificates if each not in ending}
            last = max(ending, key=lambda each: each.not_after, default=None)
            if last is None or last.subject in lasting or (lasting and ends_within(last, 0)):
                continue
            urgency = Severity.CRITICAL if ends_within(last, _URGENT_SECONDS) else Severity.WARNING
            verb = "expired" if ends_within(last, 0) else "expires"
            yield context.finding(
                Severity.INFO if lasting else urgency,
                f"The {purpose} CA {last.subject} {verb} at {rfc3339(last.not_after)}. {_AT_STAKE[purpose]}",
                "Check that no certificate in use was signed by it. The bundle also holds a CA that lasts longer."
                if lasting
                else "Rotate the CA as your distribution describes. Renewing the certificates it signed is not enough.",
                about=ObjectRef("configmap", config.key),
                clears=False,
                evidence=(("SHA-256 fingerprint", last.fingerprint),),
            )
