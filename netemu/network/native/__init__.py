"""Linked structs for kernels: plain objects with the compiler off, and bare pointers with it on.

numba's own containers count references and compile a function at a time, which costs an event
loop most of its speed and a first run minutes. So the engine is written in a small subset:

- A `Struct` declares fields of `int`, `float`, `bool`, other structs and `Array`s of these. They
  start as zero. A struct or array field may hold `NULL`, which is false: write `if packet.next:`,
  never `is None`. Structs are compared with `is`.
- A field of an `Embedded` type holds that struct itself, so it is never null and never assigned.
- A `@kernel` is a fully annotated function of those types, called with positional arguments.
- `new`, `new_array`, `free` and `free_array` manage memory, which goes with its `Arena`.
- Python fills and reads structs through a `Table`.
"""

from .lowering import kernel
from .memory import Arena, cast, free, free_array, new, new_array, prefetch, release, times
from .structs import NULL, Array, Embedded, Struct
from .tables import Table, numbers

__all__ = [
    "NULL",
    "Arena",
    "Array",
    "Embedded",
    "Struct",
    "Table",
    "cast",
    "free",
    "free_array",
    "kernel",
    "new",
    "new_array",
    "numbers",
    "prefetch",
    "release",
    "times",
]
