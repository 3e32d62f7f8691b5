# SPDX-License-Identifier: MIT
"""The threads that answer Berth's requests."""

from __future__ import annotations

import sys
import threading
from typing import Callable, NoReturn

from . import wire

_MOST_IDLE = 4


class Workers:
    """Each thread answers the request that it has read, which saves a hand-over in every call.

    One more is always waiting for the next request, so that a long call holds up no other.
    """

    def __init__(self, calls: wire.Connection, answer: Callable[[wire.Message], bytes]) -> None:
        self._calls = calls
        self._answer = answer
        self._reading = threading.Lock()
        self._counting = threading.Lock()
        self._idle = 0

    def run(self) -> NoReturn:
        """Starts the first thread. This one then only handles signals."""
        self._add_thread()
        while True:
            threading.Event().wait()

    def _add_thread(self) -> None:
        self._idle += 1
        threading.Thread(target=self._work, daemon=True).start()

    def _serve_one(self) -> bool:
        """False if there are enough idle threads without this one."""
        with self._reading:
            request_id, request = self._calls.receive()
        with self._counting:
            self._idle -= 1
            if self._idle == 0:
                self._add_thread()
        reply = self._answer(request)
        with self._counting:
            stays = self._idle < _MOST_IDLE
            self._idle += stays
        self._calls.send(reply, request_id)
        return stays

    def _work(self) -> None:
        try:
            while self._serve_one():
                pass
        except Exception:  # a thread that just ended would leave Berth waiting until its deadline
            sys.excepthook(*sys.exc_info())
            wire.leave("it cannot go on")
