"""Failures that are shown to a person as one message, without a traceback."""


class RoostError(Exception):
    """The message says what is wrong and, where it can, what to do about it."""


class InputError(RoostError):
    """A mistake in a file that a user wrote."""

    def __init__(self, file: str, line: int, problem: str) -> None:
        super().__init__(f"{file}:{line}: {problem}")
        self.file, self.line, self.problem = file, line, problem


class Unreachable(RoostError):
    """The other side did not answer. Asking again later may work."""


class UnknownSite(RoostError):
    """This host reaches no site of that name."""


class NoSuchJob(RoostError):
    """The head has never had a job with that id."""


class Denied(RoostError):
    """The caller has no right to that."""


class BadSecret(RoostError):
    """A sign-in link, session or token is not good, or no longer."""


class TooMany(RoostError):
    """The caller is past a limit on requests or connections, and may try again later."""


class JobFailed(RoostError):
    """A job did not succeed."""


class RoostWarning(UserWarning):
    """What a command would mention on standard error, such as that a job cannot start yet."""


def did_you_mean(word: str, choices: list[str]) -> str:
    """A clause that names the nearest choice, or nothing if none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, choices, n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""
