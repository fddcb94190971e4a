"""One job's commands, read as text, numbers, truth values and expressions."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from roost import classad
from roost.dialects.htcondor import evaluation
from roost.dialects.htcondor.macros import Definition
from roost.dialects.htcondor.places import Notes, Place
from roost.model import template
from roost.model.errors import InputError

T = TypeVar("T")
Default = TypeVar("Default")

#: Commands whose values are ClassAd text. So are the job's own attributes.
EXPRESSIONS: tuple[str, ...] = (
    "requirements",
    "rank",
    "on_exit_remove",
    "on_exit_hold",
    "on_exit_hold_reason",
    "retry_until",
)
EXPRESSIONS += (
    "periodic_hold",
    "periodic_hold_reason",
    "periodic_release",
    "periodic_remove",
    "periodic_vacate",
)
#: Commands in which surrounding quotes mean something.
_QUOTED = (*EXPRESSIONS, "arguments", "environment", "transfer_output_files")


class NeedsValue(Exception):
    """A command's text holds a placeholder, but its value for each job is needed."""

    def __init__(self, key: str) -> None:
        self.key = key


def check_expression(text: str) -> None:
    """Raises ValueError if the text is not an expression once the head has filled in the ids."""
    # Zero is the one number that no digit may follow, and no submission has it for an id.
    sample = text.replace(template.ID, "1").replace(template.INDEX, "0").replace(template.MEMBER, "0")
    try:
        classad.parse(sample)
    except classad.ClassAdSyntaxError as error:
        advice = "" if re.search(r'[=<>&|("]', text) else "; text goes in double quotes"
        raise ValueError(f"'{text[:200]}' is not an expression: {error}{advice}") from None


class Commands:
    """A command whose value is empty counts as not given."""

    def __init__(self, given: Mapping[str, Definition], queue: Place, notes: Notes) -> None:
        self.given, self.queue, self.notes = given, queue, notes

    def text(self, key: str) -> str:
        if key not in self.given:
            return ""
        name, text, _ = self.given[key]
        text = text.strip()
        if name[:3].lower() == "my." and not key.startswith("my.") and key not in _QUOTED:
            # `+Name = "text"` in place of a command.
            return text[1:-1].replace('\\"', '"') if re.fullmatch('".*"', text) else text
        return text

    def read(self, key: str, convert: Callable[[str], T], default: Default) -> T | Default:
        if not (text := self.text(key)):
            return default
        try:
            return convert(text)
        except ValueError as error:
            raise self.error(key, str(error)) from None

    def error(self, key: str, problem: str) -> InputError:
        return self.given[key].place.error(f"{self.given[key].name}: {problem}")

    def note(self, key: str, remark: str) -> None:
        self.notes.add(self.given[key].place, f"{self.given[key].name} {remark}")

    def known(self, key: str) -> str:
        """The text, free of anything that differs from job to job."""
        text = self.text(key)
        if template.INDEX in text or template.ROW.search(text):
            raise NeedsValue(key)
        return text

    def flag(self, key: str, default: T) -> bool | T:
        return self.read(key, evaluation.truth, default)

    def integer(self, key: str, default: int, least: int, most: int = (1 << 31) - 1) -> int:
        number = self.read(key, evaluation.integer, default)
        if not least <= number <= most:
            raise self.error(key, f"{number} is not between {least} and {most}")
        return number

    def choice(self, key: str, choices: Mapping[str, T], default: T) -> T:
        def chosen(text: str) -> T:
            if text.upper() not in choices:
                raise ValueError(f"'{text}' is not one of {', '.join(choices)}")
            return choices[text.upper()]

        return self.read(key, chosen, default)

    def expression(self, key: str) -> str:
        """Text with a row's placeholders is checked by whoever knows the rows."""
        text = self.text(key)
        if not template.ROW.search(text):
            self.read(key, check_expression, None)
        return text
