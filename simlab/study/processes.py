"""Worker processes: forked where that is safe, since a fresh one takes a second to start."""

import gc
import importlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from itertools import islice
from multiprocessing.connection import wait
from typing import Any

import cloudpickle
import psutil

from simlab.base.threads import limit_new_libraries, one_blas_thread

Call = Callable[[], Any]

# Compiled packages that are known to work in a forked child whose thread pools have one thread.
_SURVIVE_FORK = {
    *("numpy", "scipy", "numba", "llvmlite", "sklearn", "statsmodels", "_cyutility"),
    *("pandas", "pyarrow", "python_calamine", "bottleneck", "yaml", "charset_normalizer"),
    *("matplotlib", "PIL", "contourpy", "kiwisolver", "markupsafe", "psutil", "coverage"),
    *("clevercsv", "regex", "chardet", "cchardet", "numexpr", "lxml"),
    *("zmq", "tornado", "msgpack", "debugpy", "_pydevd_bundle", "_cffi_backend"),
}
_PRELOADED = ("numba.", "scipy.", "simlab.", "sklearn.")
_imported_by_workers: dict[str, None] = {}


class WorkerDied(Exception):
    """A worker crashed or was killed, and the calls in flight are lost."""


def can_fork() -> bool:
    """Whether it is safe to fork. A child inherits none of the threads that libraries started.

    So a process with threads is not forked if it has loaded compiled code that we do not know,
    such as JAX or PyTorch, or has used numba's own thread pool.
    """
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return False
    if psutil.Process().num_threads() == 1:
        return True
    if getattr(sys.modules.get("numba.np.ufunc.parallel"), "_is_initialized", False):
        return False
    # An attribute of a lazy module would import it.
    modules = [module for module in list(sys.modules.values()) if type(module) is type(sys)]
    compiled = {
        spec.name.partition(".")[0]
        for spec in (module.__spec__ for module in modules)
        if spec and spec.origin and spec.origin.endswith(tuple(EXTENSION_SUFFIXES))
        if "lib-dynload" not in spec.origin and "__mypyc" not in spec.name
    }
    return compiled <= _SURVIVE_FORK


class Processes:
    """Workers that make one call at a time. Each has its own pipe, which its death closes."""

    def __init__(self) -> None:
        self._workers: dict[Any, Any] = {}

    def __bool__(self) -> bool:
        return bool(self._workers)

    def map(
        self, calls: Iterable[tuple[Any, Call]], width: int, meanwhile: Call = lambda: None
    ) -> Iterator[tuple[Any, Any]]:
        """Yield each call's tag and result as it ends, making up to `width` calls at once.

        `meanwhile` runs here while the workers make the first calls.
        """
        waiting = iter(calls)
        first = list(islice(waiting, width))
        busy: dict[Any, Any] = {}

        def send(pipe: Any, tag: Any, call: Call) -> None:
            busy[pipe] = tag
            message = cloudpickle.dumps(call)
            with suppress(ConnectionError):  # Receiving from it reports the death.
                pipe.send_bytes(message)

        self._start(len(first) - len(self._workers))
        try:
            for pipe, tagged in zip(self._workers, first, strict=False):
                send(pipe, *tagged)
            meanwhile()
            while busy:
                for pipe in wait(list(busy)):
                    result, tag = _receive(pipe), busy.pop(pipe)
                    # The worker gets its next call before the caller spends time on this result.
                    if following := next(waiting, None):
                        send(pipe, *following)
                    yield tag, result
        finally:
            if busy:
                self.stop()

    def stop(self) -> None:
        """Kill the workers, and whatever users' code has started in them."""
        workers, self._workers = self._workers, {}
        for process in workers.values():
            with suppress(psutil.Error):
                worker = psutil.Process(process.pid)
                for member in (*worker.children(recursive=True), worker):
                    with suppress(psutil.Error):
                        member.kill()
        for pipe, process in workers.items():
            process.join()
            pipe.close()

    def _start(self, count: int) -> None:
        if count <= 0:
            return
        if not self._workers and can_fork():
            _preload()
        _allow_children()
        for _ in range(count):
            forks = can_fork() and _imports_finish()
            context = multiprocessing.get_context("fork") if forks else _spawning_context()
            pipe, far_end = context.Pipe()
            arguments = (far_end, os.getpid(), forks)
            process = context.Process(target=_serve, args=arguments, daemon=True)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
                process.start()
            far_end.close()
            self._workers[pipe] = process


def map_on(
    executor: futures.Executor, calls: Iterator[tuple[Any, Call]], width: int
) -> Iterator[tuple[Any, Any]]:
    """As `Processes.map`, on threads or a cluster."""
    running = {executor.submit(call): tag for tag, call in islice(calls, width)}
    while running:
        for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
            running |= {executor.submit(call): tag for tag, call in islice(calls, 1)}
            yield running.pop(future), future.result()


def _spawning_context() -> Any:
    """loky's, which unlike multiprocessing's does not run the user's script again."""
    from joblib.externals.loky.backend import get_context

    return get_context("loky")


def _receive(pipe: Any) -> Any:
    try:
        result, error, imported = pickle.loads(pipe.recv_bytes())
    except (EOFError, OSError):
        raise WorkerDied from None
    _imported_by_workers.update(dict.fromkeys(imported))
    if error:
        raise error
    return result


def _preload() -> None:
    """Import what earlier workers had to, so that a notebook's later studies do not wait for it."""
    while _imported_by_workers:
        with suppress(ImportError):
            importlib.import_module(_imported_by_workers.popitem()[0])


def _allow_children() -> None:
    """Clear the daemon flag, as on a Dask worker: Python lets no daemon start processes."""
    multiprocessing.current_process().daemon = False


def _imports_finish() -> bool:
    """Wait a few seconds at most for other threads' imports, and say whether they have ended."""
    deadline = time.monotonic() + 10
    while (importing := _others_are_importing()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not importing


def _others_are_importing() -> bool:
    """A module that another thread is importing would stay locked for ever in a forked child."""
    locks = list(getattr(sys.modules["_frozen_importlib"], "_module_locks", {}).values())
    owners = {getattr(lock(), "owner", None) for lock in locks}
    return bool(owners - {None, threading.get_ident()})


def _serve(pipe: Any, parent: int, forked: bool) -> None:
    """Make the calls that come down the pipe, and send back each one's result or exception."""
    if forked and _others_are_importing():
        return  # An import began just before the fork. The parent will start another worker.
    gc.freeze()  # Or else a collection would copy every page that is shared with the parent.
    gc.enable()  # The command line turns it off while it starts.
    _allow_children()
    # A terminal and Slurm signal every process of a job. The parent alone acts on it.
    for name in ("SIGINT", "SIGUSR1", "SIGUSR2"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    limit_new_libraries()
    one_blas_thread()
    while True:
        try:
            message = pipe.recv_bytes()
        except EOFError:
            return
        result, error, known = None, None, len(sys.modules)
        try:
            result = pickle.loads(message)()
        except (Exception, KeyboardInterrupt) as raised:
            error = raised
        sys.stdout.flush()
        imported = [name for name in list(sys.modules)[known:] if name.startswith(_PRELOADED)]
        pipe.send_bytes(cloudpickle.dumps((result, error, imported)))


def _exit_with_parent(parent: int) -> None:
    """A parent that gets SIGKILL cannot stop its workers, so they watch for it."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
