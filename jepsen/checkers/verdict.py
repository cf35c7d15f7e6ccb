"""The two ways in which a check does not pass."""


class Anomaly(Exception):
    """Allot broke a promise. `at` is when, if that is known."""

    def __init__(self, message: str, at: float | None = None) -> None:
        super().__init__(message)
        self.at = at


class Inconclusive(Exception):
    """The history holds too little to tell."""


def require(condition: object, message: str, at: float | None = None) -> None:
    if not condition:
        raise Anomaly(message, at)
