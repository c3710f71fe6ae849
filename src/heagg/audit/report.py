"""An audit as one HTML file."""

from pathlib import Path
from typing import get_args

from heagg.audit import wording
from heagg.audit.findings import FALSE_ALARM_RATE
from heagg.audit.lab import Section
from heagg.audit.results import Audit
from heagg.evaluation.page import render_page
from heagg.files import write_atomically


def write_report(audit: Audit, path: Path, title: str) -> None:
    sections = {
        section: results
        for section in get_args(Section)
        if (results := [each for each in audit.results if each.attack.section == section])
    }
    page = render_page(
        "heagg.audit",
        "audit.html",
        title=title,
        audit=audit,
        sections=sections,
        wording=wording,
        false_alarm_rate=FALSE_ALARM_RATE,
    )
    write_atomically(path, page.encode(errors="replace"))  # private: it may show people's faces
