import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from PIL import ImageFilter
from playwright.sync_api import expect

from heagg.door.lock import Command
from heagg.pages.kiosk import door_page
from heagg.terminal.spoof_check import use_detector
from tests.door.scenes import scene, served
from tests.liveness.networks import detector
from tests.pages.browser import DESKTOP
from tests.service.harness.processes import wait_until


def shows(tab, words):
    expect(tab.get_by_role("status")).to_contain_text(words)


def test_no_face_then_a_member(lab, browser, new_door, enter, ada, opened, clock):
    site = enter(served(door_page(new_door(), "<script>alert(1)</script>")))
    browser.point_at(scene())
    tab = enter(browser.tab(site.link, viewport=DESKTOP))
    for _ in range(4):
        with tab.expect_response("**/api/frame?") as answer:
            assert answer.value.json()["state"] == "idle"
    shows(tab, "Place your face in the oval")
    expect(tab.locator("h1")).to_have_text("<script>alert(1)</script>")
    assert site.secret not in tab.url
    assert not opened

    browser.point_at(ada)
    tab.reload()
    shows(tab, "Welcome")
    clock.now += 20
    shows(tab, "Please step away")
    tab.reload()
    for _ in range(5):
        tab.wait_for_event("response", lambda answer: "/frame" in answer.url)
    assert len(opened) == 1


def test_a_frozen_picture_and_a_blurred_one_are_told_so(lab, browser, new_door, enter, ada, opened):
    browser.freeze_on(ada)
    site = enter(served(door_page(new_door(clock=time.monotonic), "lab")))
    shows(tab := enter(browser.tab(site.link)), "No camera")
    browser.point_at(ada.filter(ImageFilter.GaussianBlur(9)))
    tab.reload()
    shows(tab, "The picture is blurred")
    assert not opened


def test_a_stranger_is_rejected_and_no_reload_ends_the_wait(
    lab, browser, new_door, enter, stranger, opened, clock
):
    browser.point_at(stranger)
    door = new_door()
    for _ in range(2):
        door.back_off.rejected()
    tab = enter(browser.tab(enter(served(door_page(door, "lab"))).link))
    shows(tab, "Not recognised")
    clock.now += 3
    for _ in range(2):
        shows(tab, "too many tries")
        expect(tab.get_by_role("timer")).to_contain_text("0:0")
        assert tab.evaluate("document.documentElement.scrollHeight <= innerHeight")
        tab.reload()
    assert not opened


def test_a_spoof(lab, browser, new_door, enter, ada, opened, tmp_path):
    use_detector(detector(tmp_path))
    browser.point_at(ada.convert("L").convert("RGB"))
    shows(enter(browser.tab(enter(served(door_page(new_door(), "lab"))).link)), "in person")
    assert not opened


def test_a_failing_lock_is_no_welcome(lab, browser, new_door, enter, ada):
    browser.point_at(ada)
    site = enter(served(door_page(new_door(lock=Command.parse("false")), "lab")))
    shows(enter(browser.tab(site.link)), "the lock did not work")


def test_a_denied_or_frozen_camera_is_shown_and_recovered_from(browser, new_door, enter):
    browser.point_at(scene())
    tab = enter(browser.tab(enter(served(door_page(new_door(), "lab"))).link, camera=False))
    shows(tab, "Allow this page to use the camera")
    tab.context.grant_permissions(["camera"])
    shows(tab, "Look at the camera")
    tab.wait_for_event("response", lambda answer: "/frame" in answer.url)
    tab.evaluate("""() => {
        window.said = [];
        const note = () => said.push(detail.textContent);
        new MutationObserver(note).observe(detail, {childList: true});
        video.pause();
    }""")
    wait_until(lambda: "The camera has stopped." in tab.evaluate("said"), "the page notices")
    shows(tab, "Look at the camera")


def test_another_page_can_neither_frame_nor_call_the_kiosk(browser, new_door, enter, tmp_path):
    site = enter(served(door_page(new_door(), "lab")))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    other = enter(ThreadingHTTPServer(("127.0.0.1", 0), handler))
    threading.Thread(target=other.serve_forever, daemon=True).start()
    tab = enter(browser.tab(f"http://{site.host}/"))
    shows(tab, "out of date. Open the link that heagg gave at its start.")

    visitor = enter(tab.context.browser.new_context()).new_page()
    visitor.goto(f"http://127.0.0.1:{other.server_port}/")
    other.shutdown()
    with visitor.expect_event("requestfailed") as failed:
        visitor.set_content(f'<iframe src="{site.link}"></iframe>')
    assert "BLOCKED_BY_RESPONSE" in failed.value.failure
    call = """([url, secret]) => fetch(url, {method: "POST", headers: {Authorization: secret}})
        .then(() => "answered", () => "blocked")"""
    target = [f"http://{site.host}/api/start", f"Bearer {site.secret}"]
    assert visitor.evaluate(call, target) == "blocked"
