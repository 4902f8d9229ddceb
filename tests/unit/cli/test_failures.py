import os
import signal
import time

import pytest
from py4j.protocol import Py4JError

from kmeans_spark.cli.failures import explain
from kmeans_spark.cli.signals import Stopped, StopSignals

JAVA_TRACE = """An error occurred while calling o42.count.
: org.apache.spark.SparkException: Job aborted due to stage failure: Task 0 failed 1 times
\tat org.apache.spark.scheduler.DAGScheduler.abortStage(DAGScheduler.scala:2935)

Driver stacktrace:
\tat java.base/java.lang.Thread.run(Thread.java:840)
Caused by: java.lang.OutOfMemoryError: Java heap space
\t... 1 more
"""
WORKER_TRACE = """
  An exception was thrown from the Python worker. Please see the stack trace below.
Traceback (most recent call last):
  File "worker.py", line 1, in main
    import numba
ModuleNotFoundError: No module named 'numba'
"""


class Mute(Exception):
    def __str__(self):
        raise ConnectionRefusedError


@pytest.mark.parametrize(
    ("error", "cause", "cure"),
    [
        (RuntimeError(JAVA_TRACE), "java.lang.OutOfMemoryError: Java heap space", "more memory"),
        (RuntimeError(WORKER_TRACE), "ModuleNotFoundError: No module named 'numba'", "ship"),
        (KeyError("x"), "KeyError: 'x'", "-v"),
        (MemoryError(), "MemoryError", "more memory"),
    ],
    ids=["java", "worker", "bug", "no message"],
)
def test_an_unexpected_failure_is_reduced_to_its_root_cause(error, cause, cure):
    failure = explain(error)
    assert (failure.exit_code, failure.cause) == (1, cause)
    assert cure in failure.cure


@pytest.mark.parametrize(
    "error",
    [
        Mute(),
        ConnectionRefusedError(111, "refused"),
        Py4JError("An error occurred while calling o1.f"),
    ],
    ids=["no text", "between calls", "in a call"],
)
def test_a_dead_jvm_is_called_that_however_py4j_finds_out(error):
    assert explain(error).cause.startswith("Spark ended before the job did")


def test_only_the_first_signal_interrupts_and_the_handlers_are_put_back():
    before = signal.getsignal(signal.SIGTERM)
    with StopSignals() as signals:
        with pytest.raises(Stopped):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGINT)
    assert signals.received == "SIGTERM"
    assert signal.getsignal(signal.SIGTERM) is before


def test_a_signal_after_the_grace_ends_a_clean_up_that_hangs(monkeypatch):
    exits = []
    monkeypatch.setattr(os, "_exit", exits.append)
    monkeypatch.setattr("kmeans_spark.cli.signals.GRACE_SECONDS", -1)
    with StopSignals():
        with pytest.raises(Stopped):
            signal.raise_signal(signal.SIGINT)
        assert exits == []
        signal.raise_signal(signal.SIGINT)
    assert exits == [1]


def test_a_signal_that_lands_in_a_finalizer_is_not_lost():
    class Signalled:
        def __del__(self):
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(5)

    with StopSignals():
        Signalled()
        with pytest.raises(Stopped):
            time.sleep(5)
