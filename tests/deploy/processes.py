"""Running programs, and waiting for what they do."""

import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

# The longest wait for anything.
PATIENCE_SECONDS = 150

T = TypeVar("T")


class CommandError(Exception):
    """Its text is what the command wrote to standard error."""


def run(command: Sequence[str | Path], stdin: str = "") -> str:
    """The command's standard output."""
    result = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    if result.returncode != 0:
        raise CommandError(result.stderr)
    return result.stdout


@contextmanager
def running(command: Sequence[str | Path], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """A daemon that lives as long as the block. Its last lines are printed if the block fails."""
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        try:
            yield process
        except Exception:
            print_tail(log)
            raise
        finally:
            process.kill()


def print_tail(log: Path) -> None:
    print(f"--- {log.name}", *log.read_text(errors="replace").splitlines()[-25:], sep="\n")


def wait_for(result: Callable[[], T | None], what: str) -> T:
    """The first result that is true."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := result()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.25)
    return value
