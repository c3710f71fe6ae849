from dataclasses import asdict
from functools import cache

import click

from heagg.cli.output import ERROR_EXIT, json_option, print_json, print_line
from heagg.cli.session import ask_passphrase


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check this machine's models, keys, store or server, and groups.

    Exits with 0 if all is well, and 2 if not.
    """
    from heagg.diagnostics.doctor import check_up

    status = 0
    for check in check_up(cache(ask_passphrase)):
        if as_json:
            print_json(asdict(check))
        else:
            verdict = "FAILED" if not check.ok else "note" if check.hint else "ok"
            print_line(f"{verdict:7} {check.subject}: {check.detail}")
            if check.hint:
                print_line(f"{'':7} {check.hint}")
        status = status if check.ok else ERROR_EXIT
    click.get_current_context().exit(status)
