"""How structs are declared. Fields lie in the order of declaration, and most take eight bytes."""

import inspect
from typing import Any, ClassVar

from numba import config

COMPILING = not config.DISABLE_JIT  # type: ignore[attr-defined]
SLOT_BYTES = 8
Array = list
_ZEROS = {"int": 0, "float": 0.0, "bool": False}


class Null:
    """The type of `NULL` in compiled code. numba would make an optional value of None."""


NULL: Any = Null() if COMPILING else None


class StructClass(type):
    """The class of struct classes. It keeps each one's fields, with their types by name."""

    named: ClassVar[dict[str, "StructClass"]] = {}
    fields: dict[str, str]
    offsets: dict[str, int]
    byte_size: int

    def __init__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> None:
        super().__init__(name, bases, body)
        if StructClass.named.setdefault(name, cls) is not cls:
            raise TypeError(f"there is another struct called {name}")
        own = {field: type_name(hint) for field, hint in inspect.get_annotations(cls).items()}
        cls.fields = getattr(cls, "fields", {}) | own
        cls.offsets, cls.byte_size = {}, 0
        for field, kind in cls.fields.items():
            cls.offsets[field] = cls.byte_size
            cls.byte_size += StructClass.named[kind].byte_size if is_embedded(kind) else SLOT_BYTES


def is_embedded(kind: str) -> bool:
    return getattr(StructClass.named.get(kind), "embedded", False)


class Struct(metaclass=StructClass):
    """The base of all structs. As a field's type, it holds any of them: see `cast`."""

    def __init__(self) -> None:
        vars(self).update({name: zero(kind) for name, kind in type(self).fields.items()})


class Embedded(Struct):
    """A struct that lies inside the one that has it as a field. It must be declared first."""

    embedded = True


def type_name(hint: Any) -> str:
    """An annotation as text, so that it may name a struct that is declared later."""
    if getattr(hint, "__origin__", None) is Array:
        return f"Array[{type_name(hint.__args__[0])}]"
    return getattr(hint, "__name__", str(hint))


def zero(kind: str) -> Any:
    return StructClass.named[kind]() if is_embedded(kind) else _ZEROS.get(kind)
