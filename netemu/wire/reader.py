"""Taking fields off bytes that may be short or hostile."""

import struct

import numpy as np

from .bits import Bytes, expand, packed_size

_VARINT_SHIFTS = (0, 7, 14, 21, 28)
VARINT_LIMIT = 2**35
_SHORT = "an array is shorter than its header says"


def varint(number: int) -> bytes:
    """Seven bits a byte, lowest first; the top bit says that another byte follows."""
    digits = bytearray()
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    digits.append(number)
    return bytes(digits)


class Reader:
    """A cursor over a message's bytes. Asking for more than there is raises ValueError."""

    __slots__ = ("_data", "_offset")

    def __init__(self, data: Bytes) -> None:
        self._data = memoryview(data)
        self._offset = 0

    def take(self, size: int) -> memoryview:
        start = self._offset
        self._offset = end = start + size
        if end > len(self._data):
            raise ValueError(_SHORT)
        return self._data[start:end]

    def left(self) -> int:
        return len(self._data) - self._offset

    def fields(self, layout: struct.Struct) -> tuple:
        return layout.unpack(self.take(layout.size))

    def byte(self) -> int:
        self._offset = end = self._offset + 1
        if end > len(self._data):
            raise ValueError(_SHORT)
        return self._data[end - 1]

    def codes(self, bits: int, count: int) -> np.ndarray:
        return expand(self.take(packed_size(count, bits)), bits, count)

    def varint(self) -> int:
        number = 0
        for shift in _VARINT_SHIFTS:
            byte = self.byte()
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError("an array's header holds a size that is too large")

    def finish(self) -> None:
        if self._offset != len(self._data):
            raise ValueError("an array is longer than its header says")
