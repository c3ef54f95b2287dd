"""What a rule is, and where rules are found.

To add one, write a function under `@rule` in any module of `rules/`, then run `python -m tests.audit.rules_page`.
"""

import pkgutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from importlib import import_module
from inspect import cleandoc
from types import ModuleType

from inspector.audit.context import RuleContext
from inspector.audit.finding import Finding
from inspector.model.kinds import AnyKind

Check = Callable[[RuleContext], Iterable[Finding]]


class Scope(Enum):
    """What a rule is run for."""

    NODE = auto()  # each Node that exists
    NAME = auto()  # each node that anything names, whether it exists or not
    CLUSTER = auto()  # once, for the objects that belong to no node


@dataclass(frozen=True, eq=False)
class Rule:
    """A check, with what it reads and its description."""

    id: str
    subject: str
    description: str  # Markdown. Its first line stands alone in `audit --list-rules`.
    needs: tuple[AnyKind, ...]
    uses: tuple[AnyKind, ...]
    scopes: tuple[Scope, ...]
    check: Check
    defers_to: tuple[str, ...] = ()
    summarizes: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0].replace("`", "")


def rule(
    rule_id: str,
    *,
    needs: tuple[AnyKind, ...],
    uses: tuple[AnyKind, ...] = (),
    scope: Scope | tuple[Scope, ...] = Scope.NODE,
    defers_to: tuple[str, ...] = (),
    summarizes: tuple[str, ...] = (),
) -> Callable[[Check], Rule]:
    """Make a function a rule.

    Without one of `needs` the rule is not run, and is listed as unchecked. `uses` are read when they are there.
    `defers_to` names rules that run first, whose findings this one can ask about with `context.reported`.
    `summarizes` names those whose symptoms it reads. They are run for it, also where it is chosen and they are not.
    The function's docstring is the rule's description, and its module's name the subject.
    """

    def decorate(check: Check) -> Rule:
        subject = check.__module__.rpartition(".")[2].replace("_", " ")
        scopes = scope if isinstance(scope, tuple) else (scope,)
        return Rule(rule_id, subject, cleandoc(check.__doc__ or ""), needs, uses, scopes, check, defers_to, summarizes)

    return decorate


def rule_modules() -> Iterator[ModuleType]:
    """Imports the modules of `rules/` one by one."""
    package = import_module("inspector.audit.rules")
    for each in pkgutil.iter_modules(package.__path__):
        yield import_module(f"{package.__name__}.{each.name}")


@cache
def all_rules() -> dict[str, Rule]:
    """Every rule by its ID. A rule comes after those that it defers to."""
    rules = {each.id: each for module in rule_modules() for each in vars(module).values() if isinstance(each, Rule)}

    def depth(rule: Rule) -> int:
        return max((1 + depth(rules[other]) for other in rule.defers_to), default=0)

    return {rule.id: rule for rule in sorted(rules.values(), key=depth)}
