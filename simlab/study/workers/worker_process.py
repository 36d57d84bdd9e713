"""What happens in a worker process, which may outlive the study that started it."""

import atexit
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from importlib import import_module
from multiprocessing.util import Finalize

import psutil

from simlab.base.errors import BadInput
from simlab.base.sources import forget_users_modules
from simlab.base.threads import ONE_THREAD, limit_new_libraries, one_blas_thread
from simlab.base.usercode import UserCode
from simlab.study.versions import source_version
from simlab.study.workers.libraries import LibrarySettings, applied
from simlab.study.workers.work import Outcomes, perform

IDLE_SECONDS = 300
# A terminal and Slurm send these to every process of a job. The parent alone acts on them.
PARENTS_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)
]

_thread = threading.local()


class WorkerDied(Exception):
    """A worker crashed or was killed, and the batches in flight are lost."""


@dataclass(frozen=True)
class Caller:
    """What a worker must know of the process whose study it serves.

    Attributes
    ----------
    study
        Unique to one run of a study.
    models
        The users' problems, whose modules must be imported before a step is unpickled.
    path, environment
        `sys.path` and `os.environ`, which are sent only to workers on the same machine.
    """

    study: str
    version: str
    models: list[UserCode]
    directory: str
    libraries: LibrarySettings
    path: list[str] | None = None
    environment: dict[str, str] | None = None


def serve(caller: Caller, round_number: int, pickled_batch: bytes) -> Outcomes:
    """Perform a batch in this process, which is a worker that does nothing else meanwhile."""
    prepare()
    if caller.version != source_version():
        raise BadInput("A worker has another version of simlab. Install the same one everywhere.")
    with applied(caller.libraries):
        return _perform_as(caller, round_number, pickled_batch)


def _perform_as(caller: Caller, round_number: int, pickled_batch: bytes) -> Outcomes:
    if getattr(_thread, "study", None) != caller.study:
        _follow(caller)
        _thread.study = caller.study
    # Batches are queued ahead. Without this account, each would wait out a hang's whole limit.
    spent = _seconds_spent(caller.study, round_number)
    batch = [step.after(spent[step.owner]) for step in pickle.loads(pickled_batch)]
    outcomes = perform(batch)
    for step, (_, seconds) in zip(batch, outcomes, strict=False):
        spent[step.owner] += seconds
    sys.stdout.flush()
    return outcomes


def serve_in_child(caller: Caller, round_number: int, pickled_batch: bytes) -> Outcomes:
    """Perform a batch in a process that belongs to this thread.

    A cluster's worker may be one thread among several. In a child, the work shares no global
    generator with theirs, can be interrupted by a time limit, and crashes alone.
    """
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    allow_children()
    if getattr(_thread, "child", None) is None:
        _thread.child = ProcessPoolExecutor(1, timeout=IDLE_SECONDS, env=ONE_THREAD)
        # A cluster's worker waits for its children before `atexit` runs, so they must end sooner:
        # before their queues close, at priority 10.
        stop = partial(_thread.child.shutdown, kill_workers=True)
        Finalize(threading.current_thread(), stop, exitpriority=20)
    try:
        with starting_workers():
            served = _thread.child.submit(serve, caller, round_number, pickled_batch)
        outcomes: Outcomes = served.result()
    except BaseException as error:
        child, _thread.child = _thread.child, None
        child.shutdown(kill_workers=True)
        if isinstance(error, BrokenProcessPool):
            raise WorkerDied from None
        raise
    return outcomes


def allow_children() -> None:
    """Python lets no daemon, such as a Dask worker, start processes. Ours end with their parent."""
    multiprocessing.current_process().daemon = False


@contextmanager
def starting_workers() -> Iterator[None]:
    """Processes that this thread starts meanwhile hold back signals until they are prepared."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    # These helpers of the pools let Ctrl-C through again as they start, so they start first.
    for package in ("multiprocessing", "joblib.externals.loky.backend"):
        import_module(f"{package}.resource_tracker").ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, PARENTS_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@cache
def prepare() -> None:
    """Make a new process a worker."""
    for number in PARENTS_SIGNALS:
        signal.signal(number, lambda *_: None)
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, PARENTS_SIGNALS)
    parent = multiprocessing.parent_process()
    assert parent is not None
    threading.Thread(target=_exit_with, args=(parent.pid,), daemon=True).start()
    limit_new_libraries()
    one_blas_thread()
    import_module("simlab.study.run.rows")
    gc.freeze()  # What imports made stays alive, so collections need not visit it.
    atexit.register(gc.freeze)  # The caller waits at its exit for the last, longest collection.


def _follow(caller: Caller) -> None:
    """Take on the caller's surroundings, and keep nothing of an earlier study's code or data."""
    with suppress(OSError):  # Another machine may lack the folder.
        os.chdir(caller.directory)
    if caller.path is not None:
        sys.path[:] = caller.path
    if caller.environment is not None:
        thread_limits = {name: os.environ[name] for name in os.environ if name.endswith("_THREADS")}
        os.environ.clear()
        os.environ.update(caller.environment | thread_limits)
    forget_users_modules()
    for model in caller.models:
        _ = model.target


@lru_cache(maxsize=8)
def _seconds_spent(study: str, round_number: int) -> defaultdict[str, float]:
    """This worker's time on each row or cell in one round."""
    return defaultdict(float)


def _exit_with(parent_id: int) -> None:
    """A parent that gets SIGKILL cannot stop its workers, so they watch for it."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
