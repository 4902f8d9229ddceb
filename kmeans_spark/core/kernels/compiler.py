"""Compiles kernels with numba, and keeps the machine code between runs where that is safe."""

import hashlib
import os
import pkgutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")

MODULES = ("compiler", "lanes", "nearest", "sparse", "sums", "survey", "bounds", "moves")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls. It releases the GIL."""
    folder = cache_folder()
    # numba reads this setting as it decorates; the user's own functions keep theirs.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:
        cached = folder is not None and Path(function.__code__.co_filename).is_file()
        compiled = numba.njit(nogil=True, error_model="numpy", cache=cached)(function)
    finally:
        numba.config.CACHE_DIR = theirs
    return cast(Callable[P, R], compiled)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call."""
    return cast(Callable[P, R], numba.njit(error_model="numpy", forceinline=True)(function))


@cache
def cache_folder() -> Path | None:
    """The first usable cache folder, or None to compile in every process.

    It is named after the source of all kernels, since numba misses a change to a callee in
    another file. It must be ours alone, since numba unpickles what it finds there.
    """
    digest = hashlib.sha256()
    for module in MODULES:
        digest.update(pkgutil.get_data(__package__, f"{module}.py") or b"")
    user = os.getuid() if hasattr(os, "getuid") else 0
    homes = (
        os.environ.get("NUMBA_CACHE_DIR"),
        os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"),  # noqa: PTH111
        tempfile.gettempdir(),
    )
    for home in homes:
        if not home or not Path(home).is_absolute():
            continue
        folder = Path(home, f"kmeans-spark-{user}-{digest.hexdigest()[:16]}")
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.lstat().st_uid == user and os.access(folder, os.W_OK):
                return folder
    return None
