"""The errors that a user can act on."""


class UserError(Exception):
    """A mistake in a command, a config or the data. The message names the cause and the fix."""


class DivergedError(UserError):
    """Training produced a loss that is not finite, or that keeps growing."""


class StorageError(OSError):
    """A store could not be reached, even after retries. The same command may work later."""


class GateError(Exception):
    """A metric is past the bound that ``evaluate`` was given."""

    def __init__(self, message: str, report: dict[str, object]) -> None:
        super().__init__(message, report)
        self.report = report

    def __str__(self) -> str:
        return str(self.args[0])
