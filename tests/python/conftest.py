import json
import os
import subprocess
import sys

import pytest


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and "NORMFUSE_LONG_TESTS" not in os.environ:
        pytest.skip("scripts/test-long runs it")


class Command:
    """The built program if NORMFUSE_COMMAND names it, and else the Python package's."""

    def __init__(self):
        built = os.environ.get("NORMFUSE_COMMAND")
        self.program = [built] if built else [sys.executable, "-m", "normfuse"]

    def __call__(self, *arguments, status=0, **options):
        """A first argument that is a string is split at its spaces."""
        words = [*arguments[0].split(), *map(str, arguments[1:])]
        done = subprocess.run(
            [*self.program, *words], capture_output=True, text=True, timeout=120, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert bool(done.stderr) == (status == 2), done.stderr
        return done.stderr if status == 2 else done.stdout

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status))

    def refuses(self, *arguments, **options):
        return self(*arguments, status=2, **options)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()
