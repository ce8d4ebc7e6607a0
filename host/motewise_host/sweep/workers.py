"""Where runs take place: on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Generator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from importlib.metadata import version
from pathlib import Path

from motewise_host.sweep.run import Row, Run, perform
from motewise_host.text import terminal
from motewise_sim.errors import InputError, JobError

CONNECT_SECONDS = 10
MAX_SENT_BYTES = 2**30

Outcomes = Generator[tuple[Row, bool], None, None]


def on_cores(runs: list[Run], inputs: Mapping[str, Path], jobs: int) -> Outcomes:
    """Outcomes as they come. Closing the generator ends every worker."""
    # The runs fill the cores, and numerical libraries would each start a thread per core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if any(run.timed for run in runs):  # or a kernel may be interpreted until a timed run
        os.environ.setdefault("MOTEWISE_COMPILE", "now")
    others = set(multiprocessing.active_children())
    with tempfile.TemporaryDirectory(prefix="motewise-") as scratch:
        context = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(min(jobs, len(runs)), context, _start_worker, (scratch,))
        try:
            futures = [pool.submit(_work, run, inputs) for run in runs]
            for future in as_completed(futures):
                yield future.result()
        except BrokenProcessPool:
            raise JobError("a worker was killed, perhaps for memory; try fewer --jobs") from None
        finally:
            workers = set(multiprocessing.active_children()) - others
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.join(2)
                worker.kill()
            pool.shutdown(cancel_futures=True)


def _start_worker(scratch: str) -> None:
    tempfile.tempdir = scratch
    # The parent decides when to stop. Unwinding then ends any interpreter that a run started.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _work(run: Run, inputs: Mapping[str, Path]) -> tuple[Row, bool]:
    try:
        return perform(run, inputs)
    except (SystemExit, KeyboardInterrupt):
        os._exit(1)  # the pool would report it and go on to the next run


def on_cluster(runs: list[Run], inputs: Mapping[str, Path], address: str) -> Outcomes:
    """Outcomes as they come. Workers need motewise, but not the files, which are sent to them."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'motewise[dask]'") from None
    if sum(path.stat().st_size for path in inputs.values()) > MAX_SENT_BYTES:
        raise InputError("a sweep sends at most 1 GB of files to a cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {address} is not like tcp://host:8786: {error}") from None
    except OSError:
        raise JobError(f"no Dask scheduler answers at {address}") from None

    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        if not client.nthreads():
            terminal.note(f"Waiting for a worker to join {address}.")
        # As a task, not scattered data: the scheduler can then replace what a lost worker held.
        contents = {word: path.read_bytes() for word, path in inputs.items()}
        sent = client.submit(dict, contents, pure=False)
        release = version("motewise")
        futures = {client.submit(_work_afar, run, sent, release, pure=False): run for run in runs}
        for future in distributed.as_completed(futures, loop=client.loop):
            if future.cancelled():
                raise JobError(f"lost the Dask scheduler at {address}")
            try:
                yield future.result()
            except distributed.KilledWorker:
                yield futures[future].row({}, "every worker that took this run died"), False
            except ImportError as error:
                raise JobError(f"a worker lacks motewise or a library of it: {error}") from None


def _work_afar(run: Run, inputs: Mapping[str, bytes], release: str) -> tuple[Row, bool]:
    if (own := version("motewise")) != release:
        raise JobError(f"a worker has motewise {own} and this is {release}: rows could differ")
    return perform(run, inputs)
