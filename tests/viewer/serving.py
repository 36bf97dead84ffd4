"""Starts `retick view`, and speaks to it as its page does."""

import json
import struct
from contextlib import contextmanager

import numpy as np
from websockets.sync.client import connect

from tests.cli.commands import started


@contextmanager
def viewer(*arguments):
    """Gives the address. The command must then end cleanly when it is told to."""
    with started("view", *arguments, "--backend", "interp", "--threads", 1) as process:
        url = process.stdout.readline().strip()
        assert url, process.stderr.read()
        yield url
        process.terminate()
        errors = process.communicate(timeout=60)[1]
        assert process.returncode == 0 and "Traceback" not in errors, errors


def socket_of(url, **options):
    return connect(f"ws{url[4:]}frames", proxy=None, max_size=None, close_timeout=0.1, **options)


class Page:
    def __init__(self, socket):
        self.socket = socket

    def ask(self, action, value=None):
        self.socket.send(json.dumps({"do": action, "value": value}))

    def frame(self, wanted=lambda head: True):
        """The next frame that is as wanted."""
        while True:
            self.socket.send("next")
            data = self.socket.recv(timeout=60)
            [size] = struct.unpack_from("<I", data)
            head, self._arrays = json.loads(data[4 : 4 + size]), data[4 + size :]
            if wanted(head):
                return head

    def bodies(self, pane):
        """The ids, geometry and colours of a pane of the latest frame."""
        [group] = pane["groups"]
        kinds = {"ids": ("<u8", 1), "geometry": ("<f4", 7), "colours": ("u1", 4)}
        return [
            np.frombuffer(self._arrays, kind, group["count"] * n, group[name]).reshape(-1, n)
            for name, (kind, n) in kinds.items()
        ]


@contextmanager
def page_of(*arguments):
    with viewer(*arguments) as url, socket_of(url) as socket:
        yield Page(socket)
