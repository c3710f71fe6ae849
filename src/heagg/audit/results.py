"""A finished audit."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from heagg.audit.findings import FALSE_ALARM_RATE, Finding, Verdict
from heagg.audit.lab import Attack, Picture


@dataclass(frozen=True)
class Result:
    attack: Attack
    findings: tuple[Finding, ...]
    pictures: tuple[Picture, ...]
    seconds: float


@dataclass(frozen=True)
class Audit:
    network_sha256: str
    bits: int
    members_per_code: int
    people: int
    is_generated: bool
    seed: int
    notes: tuple[str, ...]
    results: tuple[Result, ...]

    @cached_property
    def tests(self) -> int:
        claims = (finding for _, finding in self._findings() if finding.stance == "claimed")
        return sum(finding.p_value is not None for finding in claims)

    @property
    def level(self) -> float:
        """Bonferroni's correction, which holds however the tests depend on each other."""
        return FALSE_ALARM_RATE / max(1, self.tests)

    @property
    def passed(self) -> bool:
        return not self.with_verdict("fails")

    def with_verdict(self, verdict: Verdict) -> list[tuple[Attack, Finding]]:
        return [pair for pair in self._findings() if pair[1].verdict(self.level) == verdict]

    def not_stopped(self) -> list[tuple[Attack, Finding]]:
        """The known limits at which an attack got something in this run."""
        return [pair for pair in self.with_verdict("open") if pair[1].estimate.value != 0]

    def to_json(self) -> dict[str, Any]:
        setup = ("network_sha256", "bits", "members_per_code", "people", "is_generated", "seed")
        return {
            "version": 1,
            **{name: getattr(self, name) for name in ("passed", *setup, "tests", "level", "notes")},
            "attacks": [
                {
                    **{n: getattr(result.attack, n) for n in ("name", "section", "attacker")},
                    "seconds": result.seconds,
                    "findings": [
                        asdict(finding) | {"verdict": finding.verdict(self.level)}
                        for finding in result.findings
                    ],
                }
                for result in self.results
            ],
        }

    def _findings(self) -> Iterator[tuple[Attack, Finding]]:
        return ((result.attack, finding) for result in self.results for finding in result.findings)
