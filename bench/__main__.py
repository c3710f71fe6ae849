import os
import subprocess
import sys
from pathlib import Path

import click

from bench.report import PAGE, filled, markdown, tables
from bench.report.results import Results

ROOT = Path(__file__).parent.parent
PARTS = {
    "headline": ["test_headline.py", "test_photo.py::test_warm_photo"],
    "server": ["test_server.py::test_throughput", "test_server.py::test_large_group"],
    "commands": ["test_operations.py::test_commands"],
    "sizes": ["sizes"],
}
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--quick", is_flag=True, help="Small groups only; write to build/bench, not docs.")
@click.option(
    "--photos",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="A folder with JPEG portraits under it.  [default: ../shared/data/faces]",
)
def main(parts, quick, photos):
    """Measure these parts, or all, and rewrite their tables in docs/performance.md."""
    (build := ROOT / "build" / "bench").mkdir(parents=True, exist_ok=True)
    options = ["--quick"] * quick + [f"--photos={photos}"] * bool(photos)
    page = build / PAGE.name if quick else PAGE
    page.write_text(PAGE.read_text("utf-8"), "utf-8")
    for part in parts or PARTS:
        results = measure(PARTS[part], build / f"{part}.json", options)
        page.write_text(filled(page.read_text("utf-8"), results), "utf-8")
        if sizes := tables.sizes(results):
            (build / "sizes.md").write_text(markdown(sizes) + "\n", "utf-8")
    click.echo(f"Wrote {page}. The other results are in {build}.")


def measure(tests, saved, options):
    """A wrong result fails the run, and leaves the page as it was."""
    pytest = [sys.executable, "-m", "pytest", "-qx", "-rfE", "--tb=short", "--benchmark-quiet"]
    pytest += [*(f"bench/{test}" for test in tests), f"--benchmark-json={saved}", *options]
    if status := subprocess.call(pytest, cwd=ROOT, env=os.environ | ONE_THREAD):
        sys.exit(status)
    return Results(saved)


main(prog_name="python -m bench")
