"""Kernels compile once, and again when anything that they call changes."""

import subprocess
import sys

CALLER = """
from coalfit.toolkit.jit import kernel
from callee import value

@kernel
def answer():
    return value()

print(answer(), sum(answer.stats.cache_hits.values()))
"""
CALLEE = "from coalfit.toolkit.jit import inline\n@inline\ndef value():\n    return {}\n"


def run(folder):
    return subprocess.check_output(
        [sys.executable, "-B", "caller.py"], cwd=folder, text=True
    ).split()


def test_the_cache_notices_a_callee_in_another_file(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert [run(tmp_path), run(tmp_path)] == [["1", "0"], ["1", "1"]]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run(tmp_path) == ["2", "0"]


def test_an_install_that_cannot_be_written_to(tmp_path, monkeypatch):
    """A file stands where each cache folder would go, which stops even the superuser."""
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "__pycache__").touch()
    for home, hits in (("home", "1"), ("__pycache__", "0")):
        monkeypatch.setenv("HOME", str(tmp_path / home))
        monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
        assert [run(tmp_path), run(tmp_path)] == [["1", "0"], ["1", hits]]
