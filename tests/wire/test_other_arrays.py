"""Sparse matrices, other libraries' arrays, and large models."""

import array
import subprocess
import sys
import tracemalloc

import msgpack
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import netemu
from netemu.wire.codecs import make_codec, pack, unpack
from netemu.wire.nested import add, flattened, weighted_sum

X = np.arange(1, 7, dtype="f4").reshape(2, 3)


class Tensor:
    """Like torch's: numpy may not see it while it is part of a graph."""

    def __init__(self, requires_grad=False):
        self.requires_grad = requires_grad

    def detach(self):
        return Tensor()

    def __array__(self, dtype=None, copy=None):
        if self.requires_grad:
            raise RuntimeError("detach it first")
        return X


class Capsule:
    def __dlpack__(self, **options):
        return X.__dlpack__(**options)

    def __dlpack_device__(self):
        return X.__dlpack_device__()


@pytest.mark.parametrize("value", [Tensor(), Tensor(True), Capsule(), memoryview(X)])
def test_whatever_numpy_can_view_is_an_array(value):
    assert pack({"w": [value]}) == pack({"w": [X]})
    for result in (weighted_sum([value, X], [0.5, 0.5]), add(value, 0 * X), flattened(value)):
        assert result.dtype == "f4" and np.array_equal(result.ravel(), X.ravel())
    assert np.count_nonzero(netemu.coded(value, "topk:k=2")) == 2


def test_a_buffer_is_an_array_but_bytes_are_bytes():
    numbers, raw = unpack(pack([array.array("h", [1, 2]), bytearray(b"ab")]))
    assert (numbers.dtype, numbers.tolist(), raw) == ("i2", [1, 2], b"ab")


def test_a_tensor_on_a_device_is_named():
    class OnDevice:
        def __array__(self, dtype=None, copy=None):
            raise TypeError("use .cpu()")

    with pytest.raises(TypeError, match=r"cannot view this OnDevice: use \.cpu"):
        pack(OnDevice())


@given(
    st.sampled_from(["csr", "csc", "coo", "lil", "dok"]),
    st.sampled_from(["array", "matrix"]),
    st.tuples(st.integers(1, 300), st.integers(1, 9)),
    st.sampled_from([0, 0.1, 1]),
    st.sampled_from(["f8", "f4", "i2", "?", "c16"]),
)
def test_a_sparse_matrix_arrives_whole(form, kind, shape, density, dtype):
    rng = np.random.default_rng(0)
    dense = (rng.uniform(1, 9, shape) * (rng.random(shape) < density)).astype(dtype)
    received = unpack(pack([getattr(scipy.sparse, f"{form}_{kind}")(dense)]))[0]
    assert type(received).__name__ == f"{'csr' if form in ('lil', 'dok') else form}_{kind}"
    assert received.dtype == dtype and np.array_equal(received.toarray(), dense)


@pytest.mark.parametrize("spec", ["float16", "float16:delta=true", "float16:feedback=true"])
def test_a_lossy_codec_rounds_a_sparse_matrix_s_values(spec):
    matrix = scipy.sparse.csr_array(np.diag(np.linspace(1, 2, 200)))
    sender, receiver = make_codec(spec, 0), make_codec(spec, 0)
    for _ in range(2):
        payload = sender.encode(matrix, 0)
        assert np.array_equal(receiver.decode(payload, 0).data, matrix.data.astype("f2"))
        assert len(payload) < 200 * (2 + 1 + 1) + 40


def test_scipy_is_not_imported_until_a_sparse_matrix_is_met():
    code = (
        "import sys; from netemu.wire.codecs import pack, unpack; import numpy;"
        "unpack(pack({'a': [numpy.ones(3), 1j]})); sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@given(st.data())
def test_the_items_around_a_large_array_are_read_as_msgpack_reads_them(data):
    lengths = st.sampled_from([0, 1, 15, 16, 31, 32, 255, 256, 65_536])
    item = st.one_of(
        st.none() | st.booleans() | st.floats(allow_nan=False),
        st.integers(0, 62).flatmap(lambda bits: st.sampled_from([2**bits, -(2**bits)])),
        *(lengths.map(lambda n, unit=unit: n * unit) for unit in ("a", b"\xc7", [1])),
        st.integers(0, 20).map(lambda n: dict.fromkeys(range(n))),
    )
    before, after = data.draw(st.lists(item, max_size=6)), data.draw(item)
    large = np.arange(40_000.0)
    payload = pack([before, large, after, np.ones(1), X])
    assert msgpack.unpackb(payload, strict_map_key=False)[0] == before
    received = unpack(payload)
    assert (received[0], received[2], received[3]) == (before, after, 1)
    assert np.array_equal(received[1], large) and np.array_equal(received[4], X)


def copies(call, size):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1] / size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("nested", [False, True])
def test_a_large_model_is_copied_once_at_each_step(dtype, nested):
    weights, codec = np.arange(3_000_000, dtype=dtype) % 1000, make_codec("auto", 0)
    model = {"w": weights.reshape(1000, -1), "b": np.zeros(9), "step": 1} if nested else weights
    payload, encoding = copies(lambda: codec.encode(model, 0), weights.nbytes)
    received, decoding = copies(lambda: codec.decode(payload, 0), weights.nbytes)
    mixed, mixing = copies(lambda: weighted_sum([model, received], [0.5, 0.5]), weights.nbytes)
    assert max(encoding, decoding, mixing) < 1.1
    assert np.array_equal(flattened(mixed), flattened(model))


class Bfloat16Tensor:
    """Like torch's, which numpy cannot view."""

    dtype = "torch.bfloat16"

    def __init__(self, values):
        self.values = (values.astype("f4").view("u4") & 0xFFFF0000).view("f4")

    def bfloat16(self):
        return self

    def float(self):
        return self.values


@pytest.mark.parametrize("density", [0, 0.05, 0.7, 0.95, 1])
@pytest.mark.parametrize("spec", ["auto", "dense", "float32", "float16", "delta", "topk:k=100%"])
def test_bfloat16_takes_two_bytes_an_entry_and_arrives_as_float32(spec, density):
    rng = np.random.default_rng(0)
    sender, receiver = make_codec(spec, 0), make_codec(spec, 0)
    for _ in range(2):
        tensor = Bfloat16Tensor(rng.normal(size=(20, 50)) * (rng.random((20, 50)) < density))
        for value in (tensor, netemu.coded(tensor, "dense")):
            payload = sender.encode(value, 0)
            received = receiver.decode(payload, 0)
            assert type(received) is np.ndarray and received.dtype == "f4"
            assert np.array_equal(received, tensor.values)
            assert len(payload) <= 2000 + 12 + 100 * (spec not in ("auto", "dense", "delta"))
    mixed = weighted_sum([tensor, received], [0.25, 0.75])
    assert type(mixed) is type(add(tensor, tensor)) is np.ndarray
    assert np.array_equal(flattened(mixed), flattened(tensor))
