"""Agents that run now, but keep crashing."""

from collections.abc import Iterator

from inspector.analysis.history.happenings import Happening, Sort
from inspector.analysis.nodes.agents import Role, agent_of, role_of
from inspector.analysis.nodes.status import ready_changed_at
from inspector.analysis.nodes.symptom import Symptom, SymptomKind
from inspector.analysis.wording import listed
from inspector.audit.agents import failing_agents
from inspector.audit.context import RuleContext
from inspector.audit.finding import Aged, Finding, Severity
from inspector.audit.hindsight import DAY, HOUR, within
from inspector.audit.phrases import sentences
from inspector.model.meta import split_key
from inspector.model.units import epoch

_FEWEST_RESTARTS = 10
_LEASE_HOLDERS = ("kube-controller-manager", "kube-scheduler")


def restarting_agents(context: RuleContext) -> Iterator[Finding]:
    """One finding for each, and one for the scheduler and the controller manager together."""
    crashes = _repeated_crashes(context)
    holders = [agent for agent in crashes if split_key(agent)[1] in _LEASE_HOLDERS]
    if len(holders) > 1:
        yield _finding(
            context,
            [crashes.pop(agent) for agent in sorted(holders)],
            "Both exit when they cannot renew their leader lease in time, so suspect a slow etcd or API server.",
            "Look for 'leaderelection lost' in their logs. Then check etcd's log, and the latency of its disk and "
            "network. Longer lease times only hide it.",
            Symptom(SymptomKind.RECURRING, "keeps restarting its scheduler and controller manager"),
        )
    for agent, crash in crashes.items():
        symptom = Symptom(SymptomKind.AGENT, agent)
        yield _finding(context, [crash], "", "Read the log of its last run.", symptom)


def _repeated_crashes(context: RuleContext) -> dict[str, Happening]:
    """By agent. The restarts that the reboots of a long life add up to are too rare to count."""
    crashes = [each for each in within(context, HOUR, Sort.CRASH) if each.count >= _FEWEST_RESTARTS]
    if not crashes or not context.ready:
        return {}
    settled_at = (ready_changed_at(context.node) or 0.0) + context.thresholds.node_start_seconds
    failing = {each.agent for each in context.once(failing_agents)}
    found = {}
    for crash in crashes:
        pod = context.store.pods[crash.object.key]
        agent, days = agent_of(pod), (crash.at - (epoch(pod.metadata.creation_timestamp) or 0.0)) / DAY
        is_vital = agent and role_of(agent) is not Role.OTHER
        if is_vital and agent not in failing and crash.at > settled_at and crash.count > days:
            found[agent] = crash
    return {agent: crash for agent, crash in found.items() if not context.reported(crash.object)}


def _finding(context: RuleContext, crashes: list[Happening], cause: str, remedy: str, symptom: Symptom) -> Finding:
    last = max(crashes, key=lambda each: each.at)
    pods = listed([f"{each.object.key} ({each.count:,} restarts)" for each in crashes])
    namespace, name = split_key(last.object.key)
    opening = Aged(f"{context.name} keeps restarting {pods}. The last crash was ", f" ago, with {last.message}.")
    return context.finding(
        Severity.WARNING,
        sentences(opening, cause),
        remedy,
        about=last.object,
        related=tuple(each.object for each in crashes),
        since=last.at,
        command=context.commands.kubectl("logs", "-n", namespace, name, "-c", last.container, "--previous"),
        whole_node=True,
        cause=cause,
        symptom=symptom,
    )
