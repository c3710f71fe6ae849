"""Both commands as processes, with a real server behind them."""

import signal
import stat
from contextlib import closing
from urllib.parse import urlsplit

import psutil
from playwright.sync_api import expect

from heagg.pages.launch import listen
from tests.door.scenes import running
from tests.pages.browser import DESKTOP
from tests.service.harness.processes import PATIENCE, wait_until
from tests.service.harness.sites import Site, heagg


def test_from_the_consoles_camera_to_a_lock_and_through_an_outage(browser, enter, tmp_path, ada):
    site = enter(closing(Site(tmp_path, tmp_path / "server.db"))).open()
    (opener := tmp_path / "opener").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/argument\n')
    opener.chmod(0o700)
    as_admin = {"HEAGG_HOME": site.home, "HEAGG_SERVER": site.url, "HEAGG_TOKEN": site.token}
    _, link = enter(running("console", BROWSER=opener, **as_admin))
    argument = tmp_path / "argument"
    wait_until(lambda: argument.exists() and argument.read_text(), "the browser has been called")
    assert link.partition("#")[2] not in argument.read_text()

    browser.point_at(ada)
    console = enter(browser.tab(argument.read_text().strip(), viewport=DESKTOP))
    console.fill("#new-group", "lab")
    console.click("#start-camera")
    console.get_by_label("Name", exact=True).fill("<script>")
    console.keyboard.press("Enter")
    expect(console.locator("#notice")).to_contain_text("lab: added <script>.")
    console.click("#stop-camera")

    site.door("front", "lab")
    file = tmp_path / "open.html"
    lock = ["--lock-command", f"touch {tmp_path}/opened"]
    assert "has no admin key" in heagg("console", home=tmp_path / "front").stderr
    words = ["kiosk", "lab", *lock, "--attended", "--no-browser", "--link-file", file]
    process, link = enter(running(*words, HEAGG_HOME=tmp_path / "front"))
    assert link == file.as_uri() and stat.S_IMODE(file.stat().st_mode) == 0o600
    sockets = psutil.Process(process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
    kiosk = (tab := enter(browser.tab(link))).get_by_role("status")
    expect(kiosk).to_contain_text("Welcome")
    secret = tab.evaluate("sessionStorage.secret")
    assert (tmp_path / "opened").exists()

    process.send_signal(signal.SIGSTOP)
    expect(kiosk).to_contain_text("program is not answering")
    process.send_signal(signal.SIGCONT)
    expect(kiosk).to_contain_text("Please step away")

    # With nobody trying, it shows that it was revoked, and takes up its new file.
    site.admin.terminals.revoke("front")
    expect(kiosk).to_contain_text("needs its administrator")
    (tmp_path / "front.json").unlink()
    site.door("front", "lab")
    expect(kiosk).to_contain_text("Please step away")

    site.server.kill()
    expect(kiosk).to_contain_text("The server is not answering")
    (tmp_path / "opened").unlink()
    console.get_by_label("Remove <script>").click()
    console.click("#remove")
    expect(console.locator("#notice")).to_contain_text("cannot be reached")
    process.terminate()
    assert process.wait(PATIENCE) == 0
    assert not file.exists()
    expect(kiosk).to_contain_text("carries on once it is started again")

    # It starts with its server down, and the page that is open follows it to its new secret.
    enter(running(*words, port=urlsplit(tab.url).port, HEAGG_HOME=tmp_path / "front"))
    expect(kiosk).to_contain_text("The server is not answering")
    assert tab.evaluate("sessionStorage.secret") != secret and not (tmp_path / "opened").exists()
    site.server.start()
    expect(kiosk).to_contain_text("Welcome")


def test_refusals_at_the_start(lab, enter):
    port = enter(listen(0)).getsockname()[1]
    for words, cause in [
        (["kiosk", "lab", "--lock-command", "true", "--attended"], "holds the admin key"),
        (["kiosk", "nowhere"], "no group named"),
        (["kiosk", "lab"], "cannot be used: Address already in use"),
        (["console"], "cannot be used: Address already in use"),
    ]:
        result = heagg(*words, "--port", port, "--no-browser")
        assert result.exit_code == 2 and cause in result.stderr


def test_missing_face_models_are_named_at_the_start(lab, enter, tmp_path, monkeypatch):
    monkeypatch.setenv("HEAGG_MODELS", str(tmp_path))
    options = "--port", enter(listen(0)).getsockname()[1], "--no-browser"
    kiosk, console = heagg("kiosk", "lab", *options), heagg("console", *options)
    assert "HEAGG_MODELS" in kiosk.stderr and "already in use" not in kiosk.stderr
    assert "HEAGG_MODELS" in console.stderr and "already in use" in console.stderr  # it went on
