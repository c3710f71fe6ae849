"""A command's time and peak memory, measured from a small parent.

A child's peak starts at its parent's size, so the benchmark's own process cannot be that parent.
"""

import json
import os
import resource
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

HEAGG = Path(sysconfig.get_path("scripts"), "heagg")


def run(*command):
    """The command's figures and its output. It gets as many threads as it would from a shell."""
    environment = {name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
    parent = [sys.executable, "-S", "-P", __file__, *command]
    done = subprocess.run(parent, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + done.stdout
    *output, figures = done.stdout.splitlines()
    return json.loads(figures), "\n".join(output)


if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:])
    ms = 1000 * (time.perf_counter() - start)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    processor = 1000 * (used.ru_utime + used.ru_stime)
    print(json.dumps({"total": ms, "processor": processor, "peak": peak}))
    sys.exit(status)
