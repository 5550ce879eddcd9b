"""The names under which classes are saved. They are part of the file format."""


class StoredNames:
    """Our classes are entered in `table` by hand. A user's class goes by its own name."""

    def __init__(self) -> None:
        self.table: dict[str, type] = {}
        self._users: dict[str, type] = {}

    def admit(self, cls: type) -> None:
        if not cls.__module__.startswith("trustkit."):
            self._users[cls.__name__] = cls

    def name_of(self, cls: type) -> str:
        return next((name for name, ours in self.table.items() if ours is cls), cls.__name__)

    def class_of(self, name: str) -> type:
        if (cls := self.table.get(name, self._users.get(name))) is None:
            raise ValueError(
                f"This result was saved with a class {name}, which is not defined here. "
                "Define or import it first."
            )
        return cls
