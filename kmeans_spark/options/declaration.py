"""How a dataclass field declares an option: `name: type = option(default, kind, help)`."""

from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from kmeans_spark.errors import UsageError
from kmeans_spark.options.kinds import Kind

COMMANDS = ("fit", "predict")


@dataclass(frozen=True)
class Option:
    """One option's declaration. `unset` says what happens when it has no value."""

    name: str
    default: Any
    kind: Kind
    help: str
    unset: str = ""
    short: str = ""
    commands: tuple[str, ...] = COMMANDS

    @property
    def key(self) -> str:
        return self.name.replace("_", "-")

    @property
    def flag(self) -> str:
        return f"-{self.key}" if len(self.key) == 1 else f"--{self.key}"

    @property
    def default_text(self) -> str:
        if self.default in (None, MISSING, ""):
            return self.unset
        if isinstance(self.default, bool):
            return "on" if self.default else "off"
        return f"{self.default:g}" if isinstance(self.default, float) else str(self.default)

    def read(self, given: object, called: str) -> Any:
        """Turn a flag's text or a TOML value into a checked value; errors say `called`."""
        try:
            value = self.kind.convert(given)
        except ValueError:
            raise self._refusal(given, called) from None
        if not self.kind.holds(value):
            raise self._refusal(given, called)
        return value

    def check(self, value: object) -> None:
        if value is not self.default and not self.kind.holds(value):
            raise self._refusal(value, self.flag)

    def _refusal(self, given: object, called: str) -> UsageError:
        return UsageError(f"{called} must be {self.kind.rule}; got {given!r}.")


def option(default: Any, kind: Kind, help: str, **more: Any) -> Any:
    """A dataclass field that is an option. `more` sets the other fields of `Option`."""
    return field(default=default, metadata={"kind": kind, "help": help, **more})


def declared(group: Any) -> list[Option]:
    """The options of a dataclass, or of an instance of it, in the order of its fields."""
    return [
        Option(each.name, each.default, **each.metadata) for each in fields(group) if each.metadata
    ]


class Checked:
    """A group of options that cannot be made with a wrong value."""

    def __post_init__(self) -> None:
        for each in declared(self):
            each.check(getattr(self, each.name))
