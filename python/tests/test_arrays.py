import copy
import operator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_close, output_of, random

import sumfac

LAYOUTS = {
    "C": lambda a: a,
    "Fortran": np.asfortranarray,
    "strided": lambda a: a[::2, 1::3],
    "reversed": lambda a: a[::-1, :, ::-1],
    "transposed": lambda a: a.transpose(2, 0, 1),
    "broadcast": lambda a: np.broadcast_to(a[0, 0], (2000, 300)),
    "big-endian": lambda a: a.astype(">f8"),
    "flat and strided": lambda a: a.ravel()[::3],
    "unaligned": lambda a: np.frombuffer(b"." + a.tobytes(), offset=1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_goes_up_and_down_in_many_chunks(session, layout):
    values = LAYOUTS[layout](random(4, 500, 300))
    np.testing.assert_array_equal(session.array(values).numpy(), values)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint32, np.uint8])
def test_each_type_comes_back_as_it_went(session, dtype):
    back = np.asarray(session.array(np.arange(200)[::-1], dtype))
    assert back.dtype == dtype
    assert back.flags.writeable
    assert back.tolist() == list(range(199, -1, -1))


def test_special_values_survive(session):
    values = np.array([np.nan, np.inf, -np.inf, 0.5])
    np.testing.assert_array_equal(session.array(values, np.float32).numpy(), values)
    assert np.signbit(session.array([-0.0, 0.0]).numpy()).tolist() == [True, False]
    assert session.array([5e-324]).numpy()[0] == 5e-324


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([0.1], np.float32),
        ([1e300], np.float32),
        ([2**53 + 1], np.float64),
        (np.array([-1], np.int32), np.uint32),
        ([2**32], np.uint32),
        ([1.5], np.uint32),
        ([np.nan], np.uint32),
        (np.append(np.zeros(300_000), 0.1), np.float32),
    ],
)
def test_a_lossy_conversion_is_refused(session, values, dtype):
    with pytest.raises(TypeError, match=f"{np.dtype(dtype)} cannot hold"):
        session.array(values, dtype)
    assert not session.info().arrays


def test_what_is_not_real_numbers_is_refused(session):
    with pytest.raises(TypeError, match="complex128; give real numbers"):
        session.array([1j])
    with pytest.raises(TypeError, match="masked"):
        session.array(np.ma.masked_less([1.0, -1.0], 0))
    with pytest.raises(TypeError, match="int64; allowed are"):
        session.array([1], np.int64)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "pow"])
def test_arithmetic_matches_numpy(session, name):
    x, y = 1 + random(7) ** 2, 1 + random(8)[1:] ** 2
    binary, in_place = getattr(operator, name), getattr(operator, "i" + name)
    for other, plain in [(session.array(y), y), (y, y), (3, 3), (np.float64(-2), -2.0)]:
        target = session.array(x)
        results = [(binary(target, other), binary(x, plain))]
        if name != "pow":
            results.append((binary(other, target), binary(plain, x)))
        assert in_place(target, other) is target
        for result, expected in [*results, (target, binary(x, plain))]:
            assert isinstance(result, sumfac.Array)
            assert_close(result, expected)


def test_reductions_and_other_steps(session):
    x, y = session.array([3.0, -4.0]), session.array([1.0, 2.0])
    assert (x @ y, x.dot([1, 1]), np.ones(2) @ x) == (-5, -1, -1)
    assert (x.norm(), x.norm(1), x.norm(np.inf)) == (5, 7, 4)
    assert_close(abs(-x), [3, 4])
    assert_close(session.combine([(2, x), (3, y)], 1), [10, -1])
    assert session.pointwise("max(a, b)", a=x, b=y, out=y) is y
    assert_close(y, [3, 2])
    assert session.timing.kernel_seconds > 0


def test_assigning_copying_and_converting(session):
    x = session.array([np.nan, 1.0])
    assert_close(x.assign(0.1), [0.1, 0.1])
    single, kept = x.astype(np.float32), x.copy()
    assert_close(x.assign([1, 2]), [1, 2])
    assert single.numpy().tolist() == [np.float32(0.1)] * 2
    assert ((single + single).dtype, (single + x).dtype) == (np.float32, np.float64)
    with pytest.raises(TypeError, match="float32 cannot hold float64"):
        single.assign(x)
    assert_close(x.assign(kept), [0.1, 0.1])
    assert_close(session.zeros((2, 3)) + 1, np.ones((2, 3)))


def test_mismatched_operands_are_refused(client, session):
    x = session.zeros(3)
    with pytest.raises(ValueError, match=r"shape \(4,\), but \(3,\)"):
        x + session.zeros(4)
    with client.session() as other, pytest.raises(ValueError, match="another session"):
        x + other.zeros(3)
    with pytest.raises(TypeError, match="cannot be pickled or copied"):
        copy.copy(x)


def test_a_loop_reuses_its_temporaries_and_they_are_freed(client, session):
    x, step = session.zeros(5), session.array(np.ones(5))
    ids = set()
    for _ in range(100):
        x = x + 0.5 * step
        ids.add(x._id)
    assert_close(x, np.full(5, 50))
    assert len(ids) <= 3
    assert {array.id for array in session.info().arrays} == {x.id, step.id}
    x.delete()
    with pytest.raises(sumfac.NotFoundError, match="deleted"):
        x.numpy()
    assert [array.id for array in session.info().arrays] == [step.id]


def test_an_id_that_was_seen_never_names_another_array(session):
    x = session.array([1, 2])
    read = (2 * x).id
    tripled = 3 * x
    listed = {array.id for array in session.info().arrays}
    del tripled
    assert (4 * x).id not in {read, *listed}


def test_threads_share_a_session(session):
    def count_in(stride):
        x = session.zeros(10)
        for _ in range(50):
            x = 1 * x + stride
        return x.norm(np.inf)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_in, range(8))) == [50 * k for k in range(8)]


def test_a_large_transfer_makes_no_whole_copy():
    # A fresh process, since the peak never falls.
    output = output_of("""
        import re, numpy, sumfac
        def peak():
            return 1024 * int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0])
        with sumfac.local() as client, client.session() as session:
            x = numpy.ones((4000, 4000), order="F")
            before = peak()
            resident = session.array(x)
            uploaded = peak()
            assert resident.numpy().sum() == x.size
            print((uploaded - before) / x.nbytes, (peak() - before) / x.nbytes - 1)
    """)
    upload, download = map(float, output.split())
    assert upload < 0.9
    assert download < 0.9
