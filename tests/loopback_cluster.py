"""A real Dask scheduler and worker processes, on loopback with no dashboard."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster(contextlib.ExitStack):
    """Workers run in an empty folder, so that they cannot open the caller's relative paths."""

    def __init__(self, folder: Path, python: str = sys.executable):
        super().__init__()
        self.folder, self.python, self.workers = folder, python, []
        self.file = str(folder / "scheduler.json")

    def __enter__(self):
        self.scheduler = self._start("scheduler", "--port", "0")
        while not (Path(self.file).exists() and Path(self.file).read_text().endswith("}")):
            assert self.scheduler.poll() is None, (self.folder / "log").read_text()
            time.sleep(0.05)
        return self

    def add_workers(self, count: int, threads: int = 1) -> None:
        flags = ["--no-nanny", "--nthreads", str(threads), "--local-directory", str(self.folder)]
        self.workers += [self._start("worker", *flags) for _ in range(count)]

    def _start(self, role: str, *flags: str) -> subprocess.Popen:
        log = self.enter_context((self.folder / "log").open("a"))
        command = [self.python, "-m", "dask", role, "--scheduler-file", self.file, *_LOOPBACK]
        process = subprocess.Popen([*command, *flags], cwd=self.folder, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process
