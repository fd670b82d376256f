"""The conformance suite, which built-in and other plugins alike pass.

@pytest.mark.parametrize("check", coalfit.testing.checks(MyPlugin), ids=str)
def test_it_conforms(check):
    check()
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs

from coalfit.registry import MEMBERS
from coalfit.testing import declaration, formats, methods, simulators, statistics
from coalfit.testing.examples import example_genealogies, example_model
from coalfit.testing.subject import Subject

__all__ = ["Check", "checks", "example_genealogies", "example_model"]

_BY_KIND = {
    "format": formats.CHECKS,
    "simulator": simulators.CHECKS,
    "statistic": statistics.CHECKS,
    "method": methods.CHECKS,
}


@attrs.frozen
class Check:
    """One rule for one plugin. A call raises AssertionError, with the reason, if it is broken."""

    subject: Subject
    rule: Callable[[Subject], None]

    def __call__(self) -> None:
        self.rule(self.subject)

    def __str__(self) -> str:
        return f"{self.subject.kind}-{self.subject.name}-{self.rule.__name__}"


def checks(plugin: type, example: Any = None, **options: Any) -> list[Check]:
    """The checks for an installed plugin's class. Nothing runs until they are called.

    `example` is data for a method or a statistic, which otherwise get `example_genealogies()`, or a
    file for a format. It may be a function that gives these.
    `options` are the plugin's own, and any flags that its command needs, such as `model`.
    """
    kind = max(MEMBERS, key=lambda kind: sum(hasattr(plugin, own) for own in MEMBERS[kind]))
    subject = Subject(plugin, kind, example, options)
    return [Check(subject, rule) for rule in (*declaration.CHECKS, *_BY_KIND[kind])]
