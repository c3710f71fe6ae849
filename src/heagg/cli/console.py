from typing import Any

import click

from heagg.cli.enroll import descriptors_option
from heagg.cli.kiosk import page_options, show
from heagg.cli.output import print_error
from heagg.cli.session import open_admin
from heagg.errors import ModelError


@click.command()
@page_options(port=8472)
@descriptors_option
def console(descriptors: Any, **options: Any) -> None:
    """Show the administrator's page, to enrol, list and remove members."""
    from heagg.faces.networks.model_files import check_models
    from heagg.pages.console import console_page

    try:
        check_models()
    except ModelError as error:  # a leaver can be removed without them
        print_error(error)
    show(console_page(open_admin(), descriptors), **options)
