"""The exceptions that graphwalks raises.

Messages are structured, so that an option can be formatted as ``rtol=0.1`` in Python and as
``--rtol 0.1`` on the command line.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from types import EllipsisType

from graphwalks.core.formatting import truncate_text

# Only a message that quotes user input can exceed this length.
_MAX_MESSAGE_LENGTH = 1000


@dataclass(frozen=True)
class Remedy:
    """A suggested fix for an error.

    Attributes
    ----------
    text
        The suggestion. Its first ``{}`` is replaced by `function` and `options`.
    options
        Keyword arguments that resolve the error; ``...`` where the user must choose the value.
    function
        The name of another public function to call.
    """

    text: str
    options: Mapping[str, object] = field(default_factory=dict)
    function: str | None = None


def suggest_options(text: str = "pass {}", /, **options: object) -> Remedy:
    """Suggest keyword arguments, as in ``suggest_options("raise {}", rtol=...)``."""
    return Remedy(text, options)


def suggest_function(function: str, text: str = "use {}") -> Remedy:
    """Suggest another function, as in ``suggest_function("cover_time_bounds")``."""
    return Remedy(text, function=function)


class MessageFormatter:
    """Format names in Python syntax. Subclasses return None for what they do not support."""

    def format_argument(self, name: str) -> str:
        return name

    def format_option(self, name: str, value: object) -> str | None:
        return f"{name}=" if isinstance(value, EllipsisType) else f"{name}={value!r}"

    def format_function(self, name: str) -> str | None:
        return name


class Message:
    """A cause and its remedies. If `argument` is given, its name is prefixed to the cause."""

    def __init__(self, cause: str, *remedies: Remedy | str, argument: str | None = None) -> None:
        self.cause, self.argument = truncate_text(cause, _MAX_MESSAGE_LENGTH), argument
        self.remedies = tuple(
            Remedy(remedy) if isinstance(remedy, str) else remedy for remedy in remedies
        )

    def __str__(self) -> str:
        return self.format_with(MessageFormatter())

    def format_with(self, formatter: MessageFormatter) -> str:
        """Format the message, omitting the remedies that `formatter` does not support."""
        cause = (
            f"{formatter.format_argument(self.argument)} {self.cause}"
            if self.argument
            else self.cause
        )
        remedy_text = ", or ".join(
            filter(None, (_format_remedy(remedy, formatter) for remedy in self.remedies))
        )
        return (
            f"{cause}; {truncate_text(remedy_text, _MAX_MESSAGE_LENGTH)}" if remedy_text else cause
        )


def _format_remedy(remedy: Remedy, formatter: MessageFormatter) -> str | None:
    substitutions = [formatter.format_function(remedy.function)] if remedy.function else []
    substitutions += [
        formatter.format_option(name, value) for name, value in remedy.options.items()
    ]
    if None in substitutions:
        return None
    return (
        remedy.text.replace("{}", " and ".join(map(str, substitutions)), 1)
        if substitutions
        else remedy.text
    )


class GraphwalksError(Exception):
    """The base class of every exception that graphwalks raises.

    Attributes
    ----------
    message
        The structured message, which each front end formats in its own syntax.
    remedies
        The suggested fixes. Each has ``options``, the keyword arguments to pass.
    argument, state, line
        The argument name, state label and file line number that caused the error, or None.
    """

    def __init__(
        self,
        cause: str,
        *remedies: Remedy | str,
        argument: str | None = None,
        state: Hashable = None,
        line: int | None = None,
    ) -> None:
        self.message = Message(cause, *remedies, argument=argument)
        self.remedies = self.message.remedies
        self.argument, self.state, self.line = argument, state, line
        super().__init__(str(self.message))


class InputError(GraphwalksError, ValueError):
    """An argument is not valid; the message names it and the remedy."""


class UnknownStateError(InputError):
    """A given state label is not in the chain."""


class RowError(InputError):
    """A row of a matrix is not valid: ``row`` is its index, and ``state`` its label."""

    def __init__(
        self, cause: str, *remedies: Remedy | str, state: Hashable = None, row: int = 0
    ) -> None:
        super().__init__(cause, *remedies, state=state)
        self.row = row


class FileFormatError(InputError):
    """A file is malformed or ambiguous; the message names the line and the option to pass."""


class ReducibleChainError(InputError):
    """The result is not unique or not defined, because the chain is reducible."""


class PeriodicChainError(InputError):
    """The result is not defined, because the distribution of a periodic chain does not converge."""


class TooLargeError(InputError):
    """The input exceeds a documented size limit; raised before the computation starts."""


class BudgetError(GraphwalksError):
    """The computation would exceed its budget, and a partial result would be biased."""


class ConvergenceError(GraphwalksError):
    """A numerical method could not verify that its result meets the tolerance.

    Attributes
    ----------
    residual
        The error that was reached, where the method has one.
    last
        The last iterate, where the method has one. It does not meet the tolerance.
    """

    def __init__(
        self,
        cause: str,
        *remedies: Remedy | str,
        residual: float | None = None,
        last: object = None,
    ) -> None:
        super().__init__(cause, *remedies)
        self.residual = residual
        self.last = last
