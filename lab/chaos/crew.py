"""The threads that play a campaign's parts. An error in one ends the campaign."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any


class Crew(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._over = threading.Event()
        self._errors: list[Exception] = []

    def start(self, work: Callable[..., None], *arguments: object) -> threading.Thread:
        def guarded() -> None:
            try:
                work(*arguments)
            except Exception as error:
                self._errors.append(error)
                self._over.set()

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def at_end(self, step: Callable[[], object]) -> None:
        self.callback(step)

    def rests(self, seconds: float) -> bool:
        """For the crew. False as soon as the campaign is over."""
        return not self._over.wait(seconds)

    def pause(self, seconds: float) -> None:
        """For the main thread. Raises another's error."""
        if not self.rests(seconds):
            raise self._errors[0]

    def __exit__(self, *details: Any) -> None:
        self._over.set()
        super().__exit__(*details)
