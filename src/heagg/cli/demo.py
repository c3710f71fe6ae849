from dataclasses import asdict

import click

from heagg.cli.output import json_option, report
from heagg.cli.session import scheme_option


@click.command()
@scheme_option
@json_option
def demo(scheme: str, as_json: bool) -> None:
    """Enrol and verify generated faces, and show what each party saw."""
    from heagg.diagnostics.demo import run_demo

    seen = run_demo(scheme)  # type: ignore[arg-type]
    lines = [
        f"The administrator enrols {len(seen.members)} generated people, three photos each:",
        f"  names        {', '.join(seen.members[:4])}, ...",
        f"  first code   {_row(seen.code_start, '+d')} ... ({seen.bits:,} values for 4 people)",
        "",
        f"The server stores {seen.codes} masked codes and a sealed roster:",
        f"  first code   {_row(seen.stored_start, 'd')} ...",
    ]
    for visit in seen.visits:
        lines += [
            "",
            f"{visit.who} comes to the door.",
            f"  the terminal encrypts  {_row(visit.query_start, '+d')} ...",
            f"  the server receives    {visit.request_sample} ... ({visit.bytes_up:,} bytes)",
            f"  the server returns     {visit.reply_sample} ... ({visit.bytes_down:,} bytes)",
            f"  the terminal decrypts  {_row(visit.inner_products, 'd')}",
            f"  in plaintext they are  {_row(visit.plaintext_inner_products, 'd')}",
            f"  {'ACCEPTED' if visit.accepted else 'REJECTED'}, with a score of {visit.score:.3f}",
        ]
    lines += ["", "With your own photos: heagg enroll lab photos/ && heagg verify lab visitor.jpg"]
    report(as_json, asdict(seen), *lines)


def _row(values: list[int], form: str) -> str:
    return " ".join(format(value, form) for value in values)
