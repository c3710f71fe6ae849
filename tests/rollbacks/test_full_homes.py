"""Homes on a disk that is really full, or read-only."""

import subprocess
import sys
from contextlib import closing
from textwrap import dedent

import pytest

from tests.conftest import ROOT
from tests.service.harness.disk import SmallDisk

SCRIPT = """
    import os, shutil, subprocess, sys
    from pathlib import Path
    import pytest
    from heagg.errors import ProtocolError
    from tests.rollbacks.office import Office
    from tests.service.harness.sites import face, heagg, name

    folder, disk, trouble = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    office = Office(folder, ("front", "stolen"))
    assert office.door().verify("lab", face(1))
    for home in "a", "front":
        (folder / home).symlink_to(shutil.move(folder / home, disk))
    subprocess.run(trouble, shell=True, cwd=disk)

    door, snapshot = office.door(), office.snapshot()
    assert office.admin("a").remove("lab", name(1)) == [name(1)]
    assert office.admin("a").terminals.revoke("stolen") == ["lab"]
    assert door.verify("lab", face(0)) and not door.verify("lab", face(1))
    office.backup("a")
    report = heagg("doctor", home=folder / "a", database=office.database)
    assert report.exit_code and "cannot be written" in report.output, report.output
    office.put_back(snapshot)
    with pytest.raises(ProtocolError, match="older version"):
        door.verify("lab", face(1))
"""


@pytest.mark.parametrize("trouble", ["cat /dev/zero > ballast", 'mount -o remount,ro "$PWD"'])
def test_changes_finish_and_doors_follow_them(tmp_path, trouble):
    with closing(SmallDisk(16)) as disk:
        command = [*disk.prefix, f"--wd={ROOT}", sys.executable, "-c", dedent(SCRIPT)]
        run = subprocess.run(
            [*command, tmp_path, disk.path, trouble], capture_output=True, text=True
        )
    assert run.returncode == 0, run.stderr
    assert "seen-local.json cannot be saved" in run.stderr
