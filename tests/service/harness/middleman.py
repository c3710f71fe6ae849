"""A server between a client and the real one, which does with each reply what a test says."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3


class Middleman:
    """`behave(exchange)` answers. It can call `exchange.forward()` and `exchange.reply(...)`."""

    def __init__(self, upstream):
        self.requests = []
        self.behave = lambda exchange: exchange.reply(*exchange.forward())
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Exchange)
        self._server.middleman, self._server.upstream = self, upstream
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Exchange(BaseHTTPRequestHandler):
    def forward(self):
        url, headers = self.server.upstream + self.path, dict(self.headers)
        response = urllib3.request(self.command, url, body=self.body, headers=headers, timeout=120)
        return response.status, response.data

    def reply(self, status, data, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.middleman.requests.append(f"{self.command} {self.path.partition('?')[0]}")
        with suppress(ConnectionError):
            self.server.middleman.behave(self)

    do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass
