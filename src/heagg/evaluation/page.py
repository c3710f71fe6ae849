"""One-file HTML pages: a shell for reports to extend, with their figures inside."""

import base64
import io

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure


def render_page(package: str, template: str, **context: object) -> str:
    """Render `package`'s templates/`template`, which extends "page.html".

    Every value is escaped. `<img src="{{ figure | embedded }}">` shows a Matplotlib figure.
    """
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("heagg.evaluation")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["embedded"] = _embedded
    return environment.get_template(template).render(context)


def _embedded(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=200)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
