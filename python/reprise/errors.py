"""What the package raises. Each is also the built-in exception that a caller would expect."""


class Error(Exception):
    """The base of them all."""


class InvalidArgumentError(Error, ValueError):
    """A value breaks a rule. Nothing has changed."""


class NotFoundError(Error, LookupError):
    """There is no such table or program."""


class FailedPreconditionError(Error, RuntimeError):
    """The call does not fit the present state, as when a table exists with other columns."""


class ResourceExhaustedError(Error, RuntimeError):
    """A limit was reached, or memory or disk ran out."""


class DeadlineExceededError(Error, TimeoutError):
    """The timeout passed. Nothing is lost, and the call can be made again."""

    # From Writer.extend: how many of its steps were taken before that.
    steps_taken = 0


class UnavailableError(Error, ConnectionError):
    """A shard stayed out of reach, or did not start."""


class DataLossError(Error, RuntimeError):
    """Data is damaged."""


class TrainingError(Error, RuntimeError):
    """A run failed. The message is the run's own."""
