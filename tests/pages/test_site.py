import sys

import pytest
import urllib3

from heagg import Admin
from heagg.pages.console import console_page
from heagg.pages.kiosk import MAX_FRAME_BYTES, door_page
from tests.door.scenes import alive, encoded, served


def ask(site, path, body=b"{}", method="POST", **changes):
    ours = {"Authorization": f"Bearer {site.secret}", "Origin": f"http://{site.host}", **changes}
    headers = {name: value for name, value in ours.items() if value is not None}
    with urllib3.PoolManager() as pool:
        return pool.request(method, f"http://{site.host}{path}", body=body, headers=headers)


@pytest.fixture
def pages(new_door):
    return door_page(new_door(), "lab"), console_page(Admin.open())


def test_every_call_needs_the_secret_the_host_and_the_origin(pages, enter):
    sites = [enter(served(page)) for page in pages]
    for page, site, other in zip(pages, sites, sites[::-1], strict=True):
        for path in (f"/api/{name}" for name in page.calls):
            assert ask(site, path).status not in (401, 403, 404, 405, 500)
            for secret in (None, "Bearer ", "Bearer é", f"Bearer {other.secret}"):
                assert ask(site, path, Authorization=secret).status == 401
            for origin in ("null", f"http://{other.host}", f"https://{site.host}"):
                assert ask(site, path, Origin=origin).status == 403
            assert ask(site, path, Host=site.host.replace("127.0.0.1", "a.invalid")).status == 403
            assert ask(site, path, method="GET", Authorization=None).status == 405


def test_the_public_files_hold_no_secret_and_cannot_be_framed_or_kept(pages, enter):
    site = enter(served(pages[1]))
    for path, status in {"/": 200, "/api.js": 200, "/site.py": 404, "/%2e%2e/site.py": 404}.items():
        answer = ask(site, path, None, "GET", Authorization=None)
        assert answer.status == status
        assert site.secret not in f"{answer.data} {answer.headers}"
        assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]
        assert answer.headers["Cache-Control"] == "no-store"
    preflight = ask(site, "/api/enrol", None, "OPTIONS", Origin="http://a.invalid")
    assert "Access-Control-Allow-Origin" not in preflight.headers


def test_bad_requests_get_clear_refusals(lab, pages, enter):
    kiosk, console = (enter(served(page)) for page in pages)
    declared = {"Content-Length": str(MAX_FRAME_BYTES + 1)}
    assert ask(kiosk, "/api/frame", None, **declared).status == 413
    assert ask(kiosk, "/api/frame", b"\xff\xd8\xff and no more").status == 400
    assert "must be a JPEG" in ask(kiosk, "/api/frame", b"\x93NUMPY").json()["error"]
    for path, body in [
        ("members", b"["),
        ("members", b'{"group": ""}'),
        ("listing", b'{"sizes": {"a.csv": 0}, "lists": {}}'),
        ("enrol", b'{"group": "lab", "who": "a", "photos": {"1": [1]}, "replace": false}'),
    ]:
        answer = ask(console, f"/api/{path}", body)
        assert answer.status == 400 and answer.json()["error"]


def test_frames_and_uploads_open_no_file_for_writing(lab, pages, enter, ada, opened, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # of modules that load on first use
    kiosk, console = (enter(served(page)) for page in pages)
    large = encoded(ada.resize((1500, 1500)), "BMP")  # past the size at which parsers spool

    def use_both():
        for _ in range(4):
            ask(kiosk, "/api/frame", encoded(alive(ada)))
        assert ask(console, "/api/describe?group=lab&file=a.bmp", large).json()["descriptor"]

    ask(console, "/api/describe?group=lab", encoded(ada))  # the models' cache is filled
    written, watching = [], [True]

    def note(event, arguments):
        if watching and event == "open" and arguments[2] & 3:  # O_WRONLY or O_RDWR
            written.append(arguments[0])

    sys.addaudithook(note)
    try:
        use_both()
    finally:
        watching.clear()
    assert opened
    paths = [str(path) for path in written if not isinstance(path, int)]
    assert [path for path in paths if "/fd/" not in path and not path.endswith(".lock")] == []
