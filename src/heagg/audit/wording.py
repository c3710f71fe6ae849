"""An audit in words and tables, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence

from heagg.audit.findings import Finding
from heagg.audit.results import Audit
from heagg.evaluation.table import percent


def number(finding: Finding, value: float) -> str:
    if finding.unit == "rate":
        return percent(value)
    return f"{value:,.0f}" if finding.unit == "count" else f"{value:z.3f}"


def figure(finding: Finding) -> str:
    value = number(finding, finding.estimate.value)
    return f"{value} of {finding.trials:,}" if finding.unit == "count" and finding.trials else value


def interval(finding: Finding) -> str:
    low, high = (number(finding, end) for end in (finding.estimate.low, finding.estimate.high))
    return "" if low == high else f"{low} to {high}"


def chance(finding: Finding) -> str:
    return "" if finding.chance is None else number(finding, finding.chance)


def summary(audit: Audit) -> str:
    return (
        f"{audit.people:,} {'generated ' * audit.is_generated}people; {audit.bits:,} bits; "
        f"{audit.members_per_code} members to a code; seed {audit.seed}."
    )


def conclusion(audit: Audit) -> str:
    held, failed = (len(audit.with_verdict(verdict)) for verdict in ("holds", "fails"))
    left = len(audit.not_stopped())
    claims = f"FAILED. Claims that fail: {failed}." if failed else "Passed."
    return f"{claims} Claims that hold: {held}. Figures that show a known limit: {left}."


def by_scheme(findings: Sequence[Finding]) -> tuple[list[str], dict[str, list[Finding | None]]]:
    """The measures, and each scheme's finding for each of them."""
    cells = {(f.scheme, f.measure): f for f in findings if f.scheme is not None}
    measures = list(dict.fromkeys(measure for _, measure in cells))
    return measures, {scheme: [cells.get((scheme, m)) for m in measures] for scheme, _ in cells}


def lines(audit: Audit) -> Iterator[str]:
    """What concerns the default. The other schemes are in the report and the JSON."""
    yield summary(audit)
    for result in audit.results:
        is_short = result.attack.section == "Training"  # its schemes are heagg's own options
        shown = [f for f in result.findings if is_short or f.stance != "reference" or not f.scheme]
        if shown:
            yield from ("", f"{result.attack.name}: {result.attack.attacker}")
        for finding in shown:
            verdict = finding.verdict(audit.level)
            label = {"fails": "FAILS", "reference": ""}.get(verdict, verdict)
            scheme = f" [{finding.scheme}]" if finding.scheme else ""
            level = f" (chance {chance(finding)})" if chance(finding) else ""
            yield f"  {label:5}  {finding.measure}{scheme}: {figure(finding)}{level}"
    yield from ("", conclusion(audit))
