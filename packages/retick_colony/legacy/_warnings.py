"""What a CellModeller model is told when it asks for something that we do otherwise."""

from retick._log import emit


class Warnings:
    """Logs each kind of warning once for a model."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def once(self, event: str, message: str) -> None:
        if event not in self._given:
            self._given.add(event)
            emit("warn", "legacy", event, message)
