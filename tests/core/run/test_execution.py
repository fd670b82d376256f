"""Workers, seeds and safe outputs."""

import os
import time

import pytest

from coalfit import CoalfitError
from coalfit.run import Run, parallel
from coalfit.run.outputs import staged
from coalfit.run.progress import tracked


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(parallel, "WORKER_START_SECONDS", 1e-9)


def test_processes_share_the_work_and_keep_its_order(eager):
    results = list(parallel.ordered_map(lambda n: (n, os.getpid(), time.sleep(0.01)), range(40), 2))
    assert [result[0] for result in results] == list(range(40))
    assert len({result[1] for result in results}) == 2


def test_short_work_starts_no_process():
    assert set(parallel.ordered_map(lambda _: os.getpid(), range(100), 8)) == {os.getpid()}


def test_a_workers_error_reaches_the_caller(eager):
    home = os.getpid()

    def fail_abroad(_):
        if os.getpid() != home:
            raise CoalfitError("bad draw")
        time.sleep(0.01)

    with pytest.raises(CoalfitError, match=r"^bad draw$"):
        list(parallel.ordered_map(fail_abroad, range(40), 2))


def test_a_killed_worker_is_reported(eager):
    home = os.getpid()
    with pytest.raises(CoalfitError, match="worker was killed"):
        list(
            parallel.ordered_map(
                lambda _: time.sleep(0.01) if os.getpid() == home else os._exit(9), range(40), 2
            )
        )


def test_seeds_depend_on_the_run_and_on_each_label():
    states = [
        Run(seed=s).seed_for(*labels).generate_state(1)[0]
        for s, *labels in [(1, "a", 1), (1, "a", 1), (2, "a", 1), (1, "a", 2), (1, "b", 1)]
    ]
    assert states[0] == states[1]
    assert len(set(states)) == 4


def test_progress_in_a_log_gives_the_time_left(monkeypatch, capsys):
    clock = iter(range(0, 1000, 10))
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: next(clock))
        assert list(tracked(range(4), 4, "Work")) == [0, 1, 2, 3]
    assert capsys.readouterr().err.splitlines()[0] == "Work: 25%, about 0:00:30 left"


def write_pair(path, text, fail=False, **options):
    with staged(path, **options) as temporary:
        temporary.write_text("main")
        temporary.with_name("beside").write_text(text)
        if fail:
            raise OSError(28, "No space left on device")


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(CoalfitError, match="No space left"):
        write_pair(tmp_path / "out", "one", fail=True)
    assert not list(tmp_path.iterdir())


def test_other_content_is_replaced_only_when_asked(tmp_path):
    for _ in range(2):
        write_pair(tmp_path / "out", "one", replace=False)
    with pytest.raises(CoalfitError, match=r"beside already exists, .*--force"):
        write_pair(tmp_path / "out", "two", replace=False)
    assert (tmp_path / "beside").read_text() == "one"
    write_pair(tmp_path / "out", "two", replace=True)
    assert (tmp_path / "beside").read_text() == "two"
