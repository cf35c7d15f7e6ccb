"""Threads whose errors are not lost."""

import threading
from collections.abc import Callable


class Threads:
    def __init__(self) -> None:
        self._running: list[threading.Thread] = []
        self._errors: list[BaseException] = []
        self._stopping = threading.Event()

    def start(self, work: Callable[[], object]) -> None:
        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                self._errors.append(error)

        self._running.append(threading.Thread(target=guarded, daemon=True))
        self._running[-1].start()

    def sleep(self, seconds: float) -> bool:
        """False, and at once, when the threads should stop."""
        return not self._stopping.wait(seconds)

    def join(self) -> None:
        """Wait for them all, and raise the first error that any met."""
        while self._running:
            self._running.pop().join()
        if self._errors:
            raise self._errors[0]

    def stop(self) -> None:
        self._stopping.set()
        self.join()
