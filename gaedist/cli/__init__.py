"""The command line. It parses and prints; ``gaedist.api`` does the work."""

import gc
import logging
import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from gaedist.cli import commands, serving  # noqa: F401 (they join the app)
from gaedist.cli.app import app
from gaedist.errors import GateError, UserError

USER_ERROR, INTERRUPTED = 2, 130


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        status = app(list(arguments), exit_on_error=False, result_action="return_value")
        sys.stdout.flush()  # so that a closed pipe shows here
        return status or 0
    except CycloptsError:  # it has been shown
        return USER_ERROR
    except (UserError, PermissionError, NotADirectoryError, FileExistsError) as error:
        return _fail(error, USER_ERROR)
    except BrokenPipeError:  # the reader has seen enough, as ``head`` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, GateError) as error:
        return _fail(error, 1)
    except KeyboardInterrupt:
        return _fail("Interrupted.", INTERRUPTED)


def main() -> None:
    log = logging.getLogger("gaedist")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    gc.set_threshold(100_000)  # each full search visits all that PyTorch and Numba have imported
    status = run(sys.argv[1:])
    gc.freeze()  # or Python would search all of PyTorch's objects for garbage as it ends
    sys.exit(status)


def _fail(error: object, status: int) -> int:
    print(f"gaedist: {error}", file=sys.stderr)
    return status
