import threading

import pytest

import graphwalks as gw
from graphwalks.core.runner import CANCEL_INDEX, Runner


def list_trial_indices(_shared, start, stop, _cancel_flag):
    return list(range(start, stop))


@pytest.mark.parametrize("workers", [1, 2, 7])
@pytest.mark.parametrize("count", [0, 1, 63, 1000])
def test_batches_cover_the_trials_once_and_in_order(workers, count):
    with Runner(workers) as runner:
        batches = runner.run(list_trial_indices, None, count, cost=1e9, first=5, grain=8)
    assert [trial for batch in batches for trial in batch] == list(range(5, 5 + count))
    assert all((batch[0] - 5) % 8 == 0 for batch in batches if batch)


def test_exception_cancels_other_batches():
    running, ended = threading.Event(), threading.Event()

    def run_batch(_shared, start, _stop, cancel_flag):
        if start == 0:
            running.wait(30)
            raise gw.BudgetError("spent")
        running.set()
        while not cancel_flag[CANCEL_INDEX]:
            ended.wait(0.01)
        ended.set()

    with pytest.raises(gw.BudgetError), Runner(2) as runner:
        runner.run(run_batch, None, 2, cost=1e9)
    assert ended.wait(30)


def test_progress_bar_is_written_to_stderr_only_if_enabled(capsys):
    for progress in (None, True):
        with Runner(2, progress, label="demo") as runner:
            runner.run(list_trial_indices, None, 10, cost=1e9)
        output = capsys.readouterr()
        assert output.out == "" and ("10/10" in output.err) == bool(progress)
