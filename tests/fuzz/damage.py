"""Ways to damage a sound input. An edit is three numbers: where, how, and with what."""

import copy
import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

EDITS = st.lists(st.tuples(*[st.integers(0, 2**14)] * 3), min_size=1, max_size=3)

_WORDS = [
    *"[]{}()\"',:;=|\n\t -+0.<>/\\&*#%!?@\0²٣µ−\u2028",
    *("", "\n\n", '""', "[]", "{}", "-1", "1e999", "1e-999", "1e17", "nan", "inf", "null", "true"),
    *("9" * 20, "9" * 5000, "a" * 300, "1,5", "ms", "n0", "all", "\\ud800", "&a ", "*a", "<<: "),
]
_VALUES = [
    *(None, True, 0, -1, 1.5, 2**63, 1e300, float("nan"), float("inf"), [], {}, [[]], [None]),
    *("", "x", "0", "1", "²", "all", "none", "n0", "100%", "1e-9ns", "1e17h", "1e-9bit/s", "\0"),
    *(["n0", "n0"], ["n0", "n1", "n2"], [["n0"], []], {"x": {}}, [{}], "a" * 300, "a:b=c"),
]


def fuzzed(examples):
    """Gives a test its `edits`."""
    chosen = settings(max_examples=examples, suppress_health_check=list(HealthCheck))
    return lambda test: chosen(given(edits=EDITS)(test))


def spliced(data, edits):
    """Text or bytes with pieces replaced, repeated or cut off."""
    for where, how, what in edits:
        at, word = where % (len(data) + 1), _WORDS[what % len(_WORDS)]
        if isinstance(data, bytes):
            word = bytes([what % 256]) if how % 3 else word.encode()
        length, source = how // 8 % 12, what % (len(data) + 1)
        new, end = [
            *[(word, at + len(word[:1]))] * 3,
            (word, at),
            (word, at + length),
            (data[:0], at + 4 * length),
            (data[source : source + 4 * length], at),
            (data[:0], len(data) if length < 3 else at + 1),
        ][how % 8]
        data = data[:at] + new + data[end:]
    return data


def altered(value, edits):
    """Nested dicts and lists with parts dropped, renamed or replaced."""
    value = copy.deepcopy(value)
    for where, how, what in edits:
        if not (slots := list(_slots(value))):
            break
        (parent, key), (donor, other) = slots[where % len(slots)], slots[what % len(slots)]
        if how % 8 == 0:
            del parent[key]
        elif how % 8 == 1 and isinstance(parent, dict):
            parent[str(other)] = parent.pop(key)
        elif how % 8 == 2:
            parent[key] = copy.deepcopy(donor[other])
        elif how % 8 < 5 and isinstance(parent[key], str):
            parent[key] = spliced(parent[key], [(where // 7, how // 8, what)])
        else:
            parent[key] = copy.deepcopy(_VALUES[what % len(_VALUES)])
    return value


def damaged(sample, edits):
    """A file's bytes. Half of the JSON files stay valid JSON, and have their values altered."""
    if sample[:1] in (b"{", b"[") and edits[0][0] % 2:
        lines = sample.splitlines() if b"}\n{" in sample else [sample]
        values = altered([json.loads(line) for line in lines], edits)
        return "".join(json.dumps(value) + "\n" for value in values).encode()
    return spliced(sample, edits)


def _slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])
