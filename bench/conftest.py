import os
import re
from collections import defaultdict
from pathlib import Path

import pytest

from bench.harness.rounds import record

ROOT = Path(__file__).parent.parent
TRAFFIC = pytest.StashKey[dict]()

os.environ.setdefault("HEAGG_MODELS", str(ROOT / ".cache" / "models"))


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="fewer sizes and fewer rounds")
    parser.addoption(
        "--photos",
        type=Path,
        default=ROOT.parent / "shared" / "data" / "faces",
        help="a folder with JPEG portraits somewhere under it",
    )


def pytest_configure(config):
    # Or `-k 4096-25` would select 250 and 2,500 codes too.
    config.option.keyword = re.sub(r"\b\d+-\d+\b(?!-)", r"\g<0>-", config.option.keyword)


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    for group, rows in config.stash.get(TRAFFIC, {}).items():
        terminalreporter.write_line(f"\n{f'kB, {group}':28}{'Up':>12}{'Down':>12}", bold=True)
        for name, (up, down) in rows.items():
            terminalreporter.write_line(f"{name:28}{up / 1000:12,.2f}{down / 1000:12,.2f}")


def pytest_benchmark_update_json(output_json):
    output_json["load"] = os.getloadavg()[0]


@pytest.fixture(scope="session")
def quick(pytestconfig):
    return pytestconfig.getoption("quick")


@pytest.fixture(scope="session")
def portraits(pytestconfig):
    folder = pytestconfig.getoption("photos")
    return sorted(folder.rglob("*.jpg")) or pytest.skip(f"no photos under {folder}; see --photos")


@pytest.fixture
def traffic(benchmark, pytestconfig):
    """`traffic(name, up, down)` adds a row to the table of bytes, and to the saved results."""

    def keep(name, up, down):
        benchmark.extra_info |= {"bytes_up": up, "bytes_down": down}
        groups = pytestconfig.stash.setdefault(TRAFFIC, defaultdict(dict))
        groups[benchmark.group][name] = up, down

    return keep


@pytest.fixture
def steps(benchmark):
    """Each step's figures, round by round."""
    figures = defaultdict(list)
    yield figures
    record(benchmark, figures)


@pytest.fixture(params=["small", "usual", "ten times"])
def size(request, quick):
    if quick and request.param != "small":
        pytest.skip("not in a quick run")
    return request.param


@pytest.fixture
def sized(benchmark, size, steps):
    """`sized(step, "300 photos", figures)` fills a cell of the report's table of sizes."""
    inputs = benchmark.extra_info["inputs"] = {}

    def keep(step, described, figures):
        inputs[step] = described
        steps[step].append(figures)

    return keep


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """Keep every benchmark away from the developer's own groups and server."""
    for name in [name for name in os.environ if name.startswith("HEAGG_")]:
        if name not in ("HEAGG_MODELS", "HEAGG_CACHE") and not name.startswith("HEAGG_BENCH"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HEAGG_HOME", str(tmp_path / "home"))
