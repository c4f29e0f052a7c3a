"""The three errors, one for each party that can be at fault."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from guardpipe.results import Problem


class UsageError(Exception):
    """A mistake in the caller's code. The message names the culprit and the way out."""


class ModelError(Exception):
    """A provider failed. Its text is never shown to the model.

    `status` is the HTTP status, if there was one.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_auth(self) -> bool:
        """Whether the credentials were turned down, so that every other call would fail too."""
        return self.status in (401, 403)


class Refused(Exception):
    """The value of a result that is not `ok` was read. `problems` holds the reasons."""

    def __init__(self, problems: tuple[Problem, ...]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(["The result was refused:", *(f"- {p}" for p in self.problems)])
