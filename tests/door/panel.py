"""`python -m tests.door.panel PORT` is an OSDP control panel behind a serial server on loopback.

It prints each card that its reader presents.
"""

import socket
import sys
import time
from contextlib import suppress

import osdp

KEY, ADDRESS = bytes(range(16)), 5


class Line(osdp.Channel):
    def __init__(self, connection):
        self.connection = connection
        connection.setblocking(False)

    def read(self, max_bytes):
        with suppress(OSError):
            return self.connection.recv(max_bytes)
        return b""

    def write(self, buf):
        with suppress(OSError):
            self.connection.send(buf)
        return len(buf)

    def flush(self):
        pass


def control_panel(connection, key=KEY):
    reader = osdp.PDInfo(ADDRESS, Line(connection), key, flags=[osdp.LibFlag.EnforceSecure])
    panel = osdp.ControlPanel([reader], osdp.LogLevel.Emergency)
    panel.start()
    return panel


def digits(card):
    return "".join(f"{byte:08b}" for byte in card.data)[: card.bits]


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
        print("listening", flush=True)
        panel = control_panel(listener.accept()[0])
    while True:
        if event := panel.get_event(ADDRESS):
            print("card", digits(event), flush=True)
        time.sleep(0.01)
