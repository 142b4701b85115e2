"""Keep the interpreter from holding up the engine's thread."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SWITCH_INTERVAL = 0.0002  # s


@contextmanager
def low_latency() -> Iterator[None]:
    """Both settings hold for the whole process, until this is left."""
    usual = sys.getswitchinterval()
    # The engine gives up the GIL in every kernel. By default it would wait 5 ms each time to get it back.
    sys.setswitchinterval(_SWITCH_INTERVAL)
    # A full collection would otherwise stop every thread to walk all that numba and FastAPI have loaded.
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(usual)
