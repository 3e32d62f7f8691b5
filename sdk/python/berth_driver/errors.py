# SPDX-License-Identifier: MIT
"""The outcomes other than done, as exceptions."""

from __future__ import annotations

from typing import Any, Literal, get_args

Reason = Literal[
    "other", "not-found", "exists", "in-use", "no-space", "denied", "unsupported", "invalid"
]


def sendable(text: str) -> str:
    """The text without what Berth's JSON cannot hold, such as the bytes of a broken file name."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")


class DriverError(Exception):
    """A callback raises one of its subclasses, and so does a service that fails.

    The admin sees the message, so say what failed, where, and what to do.
    """

    status = "uncertain"

    def __init__(self, message: str, reason: Reason = "other") -> None:
        if reason not in get_args(Reason):
            raise ValueError(f"{reason!r} is no reason; there are: {', '.join(get_args(Reason))}")
        super().__init__(message)
        self.reason = reason

    def to_reply(self) -> dict[str, Any]:
        return {"status": self.status, "reason": self.reason, "message": sendable(str(self))}


class Failed(DriverError):
    """It is not done, and this call has left nothing behind."""

    status = "failed"


class TryAgain(DriverError):
    """Nothing has changed, and the cause should pass."""

    status = "try-again"


class Uncertain(DriverError):
    """It may be done in part. Berth redoes or undoes the step."""


def from_answer(answer: dict[str, Any]) -> DriverError:
    """The exception for a service's answer that is not done."""
    kinds: dict[str, type[DriverError]] = {"failed": Failed, "try-again": TryAgain}
    # A later Berth may know more reasons.
    reason = answer["reason"] if answer["reason"] in get_args(Reason) else "other"
    return kinds.get(answer["status"], Uncertain)(answer["message"], reason)
