import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from FaceReconstructionLib import threads


@pytest.fixture(autouse=True)
def several_threads(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)


def test_tasks_that_nest_give_their_results_in_order():
    def tree(depth, name):
        return name if not depth else threads.together(*(lambda n=n: tree(depth - 1, name + n) for n in "ab"))

    assert np.ravel(tree(6, "")).tolist() == [f"{n:06b}".translate({48: "a", 49: "b"}) for n in range(64)]


def test_the_first_error_is_raised_once_no_task_is_running():
    begun, failed, ended = threading.Event(), threading.Event(), []

    def slow():
        begun.set()
        failed.wait(10)
        ended.append(True)
        raise KeyError

    def quick():
        failed.set()
        raise IndexError

    with pytest.raises(KeyError):
        threads.together(lambda: begun.wait(10), slow, quick)
    assert ended


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9])
def test_chunks_cover_each_row_once(count):
    rows = np.arange(count)
    assert threads.in_chunks(lambda some: 2 * rows[some], count, 4).tolist() == (2 * rows).tolist()


def test_blas_has_one_thread_meanwhile_and_the_users_number_afterwards(monkeypatch):
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    threads._pools.cache_clear()  # another test may since have loaded a second BLAS
    with threadpool_limits(2, "blas"):
        assert threads.together(counts, lambda: threads.together(counts)[0]) == [{1}, {1}]
        assert counts() == {2}
