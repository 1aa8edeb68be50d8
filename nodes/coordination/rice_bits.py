"""The compiled writer and reader of `rice`'s codes.

A message is the numbers' sizes, and then a sign bit for each that is not zero. Sizes that are
mostly zero travel as the gaps between the others, followed by those others less one, coded in the
same way. Bits fill each byte from its low end, and the kernels pass on `at`, the next bit's place.
"""

import numpy as np

import netemu

_WIDTH_BITS = 6
_MOSTLY_ZERO = 0.4

_kernel = netemu.compiled(numeric=True)
_inlined = netemu.compiled(numeric=True, inline="always")


@_kernel
def pack(values: np.ndarray) -> np.ndarray:
    # No number takes more than 66 bits, and fewer than 50 headers take 9 bytes each.
    code, at = np.zeros(9 * len(values) + 450, np.uint8), 0
    sizes, count = np.abs(values), len(values)
    gaps = np.empty(count, np.int64)
    while True:
        others = 0
        for place in range(count):
            others += sizes[place] != 0
        sparse = others < _MOSTLY_ZERO * count
        at = _write(code, at, int(sparse), 1)
        if not sparse:
            break
        at = _write(code, at, others, _bit_length(count))
        others, last = 0, -1
        for place in range(count):
            if sizes[place]:
                gaps[others], sizes[others] = place - last - 1, sizes[place] - 1
                others, last = others + 1, place
        at, count = _write_rice(code, at, gaps[:others]), others
    at = _write_rice(code, at, sizes[:count])
    for value in values:
        if value:
            at = _write(code, at, int(value < 0), 1)
    return code[: (at + 7) // 8]


@_kernel
def unpack(code: np.ndarray, count: int) -> np.ndarray:
    values, places = np.zeros(count, np.int64), np.arange(count)
    sparse, at = _read(code, 0, 1)
    while sparse:
        others, at = _read(code, at, _bit_length(count))
        last = -1
        width, at = _read(code, at, _WIDTH_BITS if others else 0)
        for other in range(others):
            gap, at = _read_rice(code, at, width)
            if not 0 <= gap < count - last - 1:
                raise ValueError("a Rice code names more numbers than were expected")
            last += gap + 1
            places[other] = places[last]
            values[places[other]] += 1
        count = others
        sparse, at = _read(code, at, 1)
    width, at = _read(code, at, _WIDTH_BITS if count else 0)
    for place in places[:count]:
        size, at = _read_rice(code, at, width)
        values[place] += size
    for place in range(len(values)):
        if values[place]:
            negative, at = _read(code, at, 1)
            values[place] *= 1 - 2 * negative
    return values


@_kernel
def _write_rice(code: np.ndarray, at: int, sizes: np.ndarray) -> int:
    """The best width, and then each size's low bits, with what is left of it in unary."""
    if not len(sizes):
        return at
    total = 0.0
    for size in sizes:
        total += size
    near, width, least = _bit_length(int(total / len(sizes))), 0, -1
    for trial in range(max(near - 2, 0), near + 1):
        bits = 0
        for size in sizes:
            bits += trial + (size >> trial)
        if least < 0 or bits < least:
            width, least = trial, bits
    at = _write(code, at, width, _WIDTH_BITS)
    for size in sizes:
        at = _write(code, at, size, width) + (size >> width)
        at = _write(code, at, 1, 1)
    return at


@_inlined
def _read_rice(code: np.ndarray, at: int, width: int) -> tuple[int, int]:
    size, at = _read(code, at, width)
    end = at
    while end < 8 * len(code) and not code[end >> 3] >> (end & 7) & 1:
        end += 1
    return (end - at) << width | size, end + 1


@_inlined
def _write(code: np.ndarray, at: int, value: int, width: int) -> int:
    """The low `width` bits of `value`."""
    value, done = value & (1 << width) - 1, 0
    while done < width:
        offset = (at + done) & 7
        code[(at + done) >> 3] |= (value >> done & 255) << offset & 255
        done += 8 - offset
    return at + width


@_inlined
def _read(code: np.ndarray, at: int, width: int) -> tuple[int, int]:
    if at + width > 8 * len(code):
        raise ValueError("a Rice code ends too soon")
    value, done = np.int64(0), 0
    while done < width:
        offset = (at + done) & 7
        value |= np.int64(code[(at + done) >> 3]) >> offset << done
        done += 8 - offset
    return int(value) & (1 << width) - 1, at + width


@_kernel
def _bit_length(number: int) -> int:
    bits = 0
    while number >> bits > 0:
        bits += 1
    return bits
