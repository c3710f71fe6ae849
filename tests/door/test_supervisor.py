"""What a door finds out about its terminal while nobody is there."""

import time

import pytest

from heagg import Terminal
from heagg.errors import CheckError, HeaggError, ProtocolError
from heagg.terminal.failed_checks import MAX_FAILED_CHECKS


def test_a_check_spends_no_query_and_finds_what_would_stop_one(
    site, ada_photos, tmp_path, monkeypatch
):
    site.admin.enroll("guests", {"ada": ada_photos[0]})
    terminal = site.door(
        "side", "lab", "guests", budget=3
    )  # each jump of the clock opens a session
    for _ in range(3):
        terminal.check(["lab", "guests"])
    assert terminal.verify("lab", ada_photos[0])

    site.admin.enroll("guests", {"ada": ada_photos[0]}, valid_days=1)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() + 2 * 86400)
        terminal.check(["lab", "guests"])  # the lab's members can still get in
        with pytest.raises(ProtocolError, match="'guests' has expired"):
            terminal.check(["guests"])

    site.admin.delete("guests")
    with pytest.raises(HeaggError, match="guests"):
        terminal.check(["lab", "guests"])

    (tmp_path / "side" / "failed-checks").write_bytes(bytes(MAX_FAILED_CHECKS))
    with pytest.raises(CheckError, match="has stopped"):
        Terminal.open(tmp_path / "side").check(["lab"])
