"""A stream's numbers, against those of NumPy's own generator."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numba  # noqa: F401 (streams use their kernel once it is loaded)
import numpy as np
import pytest

from simlab.montecarlo.streams import stream


@pytest.mark.parametrize("size", [None, 0, 7, 5000, (3, 1000, 700)])
def test_normal_numbers_are_numpys_own_and_leave_the_same_state(size):
    ours = stream("normal")
    numpys = np.random.Generator(copy.deepcopy(ours.bit_generator))
    for _ in range(3):
        np.testing.assert_allclose(ours.standard_normal(size), numpys.standard_normal(size), 1e-15)
        assert ours.integers(2**32, dtype=np.uint32) == numpys.integers(2**32, dtype=np.uint32)


def test_other_ways_to_ask_for_normal_numbers_work_as_in_numpy():
    out = np.empty(5000)
    assert stream(0).standard_normal(out=out) is out
    np.testing.assert_allclose(stream(0).standard_normal(5000), out, 1e-15)
    assert stream(0).standard_normal(5000, dtype=np.float32).dtype == np.float32
    assert stream(0).spawn(1)[0].standard_normal(5000).std() == pytest.approx(1, abs=0.05)


def test_threads_that_share_a_stream_take_turns():
    shared, alone = stream("threads"), stream("threads")
    with ThreadPoolExecutor(4) as pool:
        firsts = list(pool.map(lambda _: shared.standard_normal(200_000)[0], range(40)))
    assert sorted(firsts) == sorted(alone.standard_normal(200_000)[0] for _ in range(40))
