"""Records the calls that fill a function's result, so that they can be repeated without its set-up.

A function that takes a `Runner` allocates its arrays itself, and passes every write that a repetition needs
to the runner. The default runner, `operator.call`, executes it at once.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

type Runner = Callable[..., object]  # takes a function and its positional arguments


class CallRecorder:
    """A `Runner` that executes nothing until `replay_calls`. It binds a kernel to its argument types."""

    def __init__(self) -> None:
        self._calls: list[Callable[[], object]] = []

    def __call__(self, function: Any, *arguments: Any) -> None:
        is_kernel = hasattr(function, "bind_arguments")
        self._calls.append(
            function.bind_arguments(*arguments) if is_kernel else partial(function, *arguments)
        )

    def replay_calls(self) -> None:
        for call in self._calls:
            call()
