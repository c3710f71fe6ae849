import json
import shlex
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from heagg.door.events import LockError
from heagg.door.lock import Command, Relay
from heagg.door.setup import choose_lock
from heagg.errors import InputError
from tests.service.harness.processes import PATIENCE, is_gone, reserved_port, wait_until


def command(*words, seconds=PATIENCE):
    return replace(Command.parse(shlex.join(map(str, words))), seconds=seconds)


def relay(url, method="POST", seconds=PATIENCE):
    return replace(Relay.parse(url, method), seconds=seconds)


@pytest.fixture
def device():
    """A relay on the network, which answers with the status in its path, or drips for ever."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append((self.command, self.path, self.headers["Authorization"]))
            with suppress(OSError):
                if self.path == "/drip":
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nA: ")
                    while self.wfile.write(b"a"):
                        time.sleep(0.02)
                self.send_response(int(self.path[1:4]))
                self.send_header("Location", "/200")
                self.end_headers()

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"127.0.0.1:{server.server_port}", seen
        server.shutdown()


def test_a_command_gets_its_words_as_typed_and_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("HEAGG_TOKEN", "secret")
    code = "import json, os, sys; json.dump([sys.argv[2:], [*os.environ]], open(sys.argv[1], 'w'))"
    words = ["$HOME", "*", "a b;c", "`id`"]
    command(sys.executable, "-c", code, tmp_path / "out", *words).unlock()
    given, variables = json.loads((tmp_path / "out").read_text())
    assert given == words
    assert "PATH" in variables and "HEAGG_TOKEN" not in variables


def test_on_windows_quotes_join_words_and_backslashes_stay(monkeypatch):
    monkeypatch.setattr("heagg.door.lock._IS_POSIX", False)
    line = rf'"{sys.executable}" "C:\Program Files\open.py" \\relay\door'
    assert Command.parse(line).words == [
        sys.executable,
        r"C:\Program Files\open.py",
        r"\\relay\door",
    ]


def test_a_failing_or_vanished_command_is_an_error(tmp_path):
    with pytest.raises(LockError, match="exited with 1"):
        command("false").unlock()
    with pytest.raises(LockError, match="cannot be run"):
        Command([str(tmp_path / "gone")]).unlock()


def test_a_hung_command_is_ended_with_its_children(tmp_path):
    marker = f"{PATIENCE * 10}.{time.time_ns()}"
    with pytest.raises(LockError, match="did not end"):
        command("sh", "-c", f"trap '' TERM; sleep {marker} & wait", seconds=0.5).unlock()

    def is_left(process):
        return marker in (process.info["cmdline"] or ()) and not is_gone(process)

    wait_until(lambda: not any(map(is_left, psutil.process_iter(["cmdline"]))), "sleep has ended")


@pytest.mark.parametrize(
    ("line", "url", "cause"),
    [
        ("", None, "not a program"),
        ("no-such-program now", None, "not a program"),
        ("true 'open", None, "cannot be read"),
        ("true && false", None, "no shell"),
        (None, "file:///dev/null", "must look like"),
        (None, "http://", "must look like"),
        (None, "http://[", "must look like"),
        ("true", "http://127.0.0.1/", "one lock"),
    ],
)
def test_a_bad_lock_is_refused_at_the_start(line, url, cause):
    with pytest.raises(InputError, match=cause):
        choose_lock(line, url, "POST")


def test_a_relay_is_called_directly_with_its_password(device, monkeypatch, enter):
    host, seen = device
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{enter(reserved_port()).getsockname()[1]}")
    monkeypatch.setenv("no_proxy", "")
    relay(f"http://a:b%40@{host}/204?turn=on", "GET").unlock()
    assert seen == [("GET", "/204?turn=on", "Basic YTpiQA==")]


@pytest.mark.parametrize("status", [302, 307, 401, 503])
def test_a_redirect_or_refusal_is_an_error_and_is_not_followed_up(device, status):
    host, seen = device
    with pytest.raises(LockError, match=f"status {status}"):
        relay(f"http://{host}/{status}").unlock()
    assert len(seen) == 1


def test_a_dripping_relay_is_given_up_on(device):
    with pytest.raises(LockError, match="did not answer"):
        relay(f"http://{device[0]}/drip", seconds=0.3).unlock()


def test_an_absent_relay_is_an_error_that_keeps_its_secrets(enter):
    lock = relay(f"http://a:hidden@127.0.0.1:{enter(reserved_port()).getsockname()[1]}/hidden")
    with pytest.raises(LockError, match="cannot be reached") as caught:
        lock.unlock()
    assert "hidden" not in f"{caught.value} {lock}"
