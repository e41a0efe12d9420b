"""The disk cache of machine code: one checksummed file for each specialisation of a kernel.

A `key` identifies the specialisation and the target. Any I/O error or corrupt file is a cache miss.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_OVERRUN_FILENAME = "interpreted-seconds"

unsaved_kernels: list[str] = []  # the names of kernels for which no directory was writable


def list_cache_directories() -> list[Path]:
    """Return the cache directories. All are read, and the first writable one is written."""
    if directory := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(directory, "unitfree")]
    return [Path(__file__).with_name("__pycache__"), platformdirs.user_cache_path("unitfree")]


def has_cached_code(function: Callable[..., Any]) -> bool:
    """Return whether `function` has any cache file. Validating the file would require importing numba."""
    for directory in list_cache_directories():
        with suppress(OSError):
            if any(name.startswith(_format_prefix(function)) for name in os.listdir(directory)):
                return True
    return False


def load_code(function: Callable[..., Any], key: str, fingerprint: bytes) -> bytes | None:
    """Return the code that was saved for `function` under `key` and `fingerprint`, or None on a miss."""
    for directory in list_cache_directories():
        with suppress(OSError):
            content = (directory / _format_filename(function, key)).read_bytes()
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == _compute_checksum(key, fingerprint, code):
                return code
    return None


def save_code(function: Callable[..., Any], key: str, fingerprint: bytes, code: bytes) -> None:
    """Write `code` atomically. The file's name omits `fingerprint`, so that a stale file is replaced."""
    for directory in list_cache_directories():
        temporary_path = directory / f"tmp-{os.urandom(8).hex()}"
        try:
            directory.mkdir(parents=True, exist_ok=True)
            temporary_path.write_bytes(_compute_checksum(key, fingerprint, code) + code)
            temporary_path.replace(directory / _format_filename(function, key))
            return
        except OSError:
            with suppress(OSError):
                temporary_path.unlink()
    unsaved_kernels.append(function.__name__)


def read_overrun_seconds() -> int:
    """Return for how long processes have interpreted beyond their budgets. The file has a byte per second."""
    seconds = 0
    for directory in list_cache_directories():
        with suppress(OSError):
            seconds += (directory / _OVERRUN_FILENAME).stat().st_size
    return seconds


def add_overrun_seconds(seconds: int, max_seconds: int) -> None:
    """Record `seconds` unless `max_seconds` are recorded. Appending needs no lock between processes."""
    for directory in list_cache_directories() if read_overrun_seconds() < max_seconds else ():
        with suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            with (directory / _OVERRUN_FILENAME).open("ab") as file:
                file.write(b"." * seconds)
            return


def _format_prefix(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}-"


def _format_filename(function: Callable[..., Any], key: str) -> str:
    return f"{_format_prefix(function)}{hashlib.sha256(key.encode()).hexdigest()[:16]}.kernel"


def _compute_checksum(key: str, fingerprint: bytes, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + fingerprint + code).digest()
