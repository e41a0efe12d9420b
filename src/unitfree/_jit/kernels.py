"""A kernel is a loop that Python calls. It is interpreted while that is faster, and compiled after that."""

import functools
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, overload

lazy import numba

from .compile_lock import run_uninterruptibly
from .decorators import mark_jit_function
from .policy import Interpreter, count_array_items, get_compile_mode
lazy from .compiler import Specialisations

_CALLS_BEFORE_BINDING = 8  # inferring the types in Python costs about as much as this many checks in C
type CostEstimator = Callable[..., float]
type Substitute = Callable[..., Any]


class Kernel[**Parameters, Result]:
    """A function that is compiled once for each combination of argument types. Arguments are positional."""

    def __init__(
        self,
        function: Callable[Parameters, Result],
        estimate_cost: CostEstimator,
        substitute: Substitute | None,
    ) -> None:
        functools.update_wrapper(self, function)
        # The function is registered, so that its fingerprint covers its own code.
        self.__wrapped__ = mark_jit_function(function)
        self.interpreter = Interpreter(function, estimate_cost, substitute)
        self._specialisations: Specialisations | None = None
        self._call: Callable[..., Result] = self._call_cold

    if TYPE_CHECKING:

        def __call__(self, *arguments: Parameters.args, **_: Parameters.kwargs) -> Result: ...
    else:
        __call__ = property(attrgetter("_call"))  # a warm call executes no bytecode

    def bind_arguments(self, *arguments: Parameters.args, **_: Parameters.kwargs) -> Callable[[], Result]:
        """Return a call on `arguments` that stops checking their types. The arrays' contents may change."""
        checked_calls = iter(range(_CALLS_BEFORE_BINDING))

        def call_cold() -> Result:
            if next(checked_calls, None) is not None:
                return self._call(*arguments)
            implementation = self._select_implementation(*arguments)
            if implementation != self.interpreter.run_function:
                # Retarget the partial object that the caller holds, so that it calls the machine code.
                bound_call.__setstate__((implementation, arguments, None, None))  # type: ignore[attr-defined]
            return implementation(*arguments)

        bound_call = functools.partial(call_cold)
        return bound_call

    def can_avoid_compiling(self, seconds: float, compile_seconds: float) -> bool:
        """Return whether to spend `seconds` in NumPy, to save `compile_seconds` on this kernel."""
        is_cold = self._specialisations is None and get_compile_mode() == "auto"
        return is_cold and self.interpreter.fits_budget(seconds, compile_seconds)

    def __reduce__(self) -> str:
        return self.__wrapped__.__qualname__

    def _call_cold(self, *arguments: Any) -> Result:
        return self._select_implementation(*arguments)(*arguments)

    def _select_implementation(self, *arguments: Any) -> Callable[..., Result]:
        """Return the machine code for the types of `arguments`, or the interpreted function."""
        if self._specialisations and (entry_point := self._specialisations.find_entry_point(arguments)):
            return entry_point
        if self.interpreter.should_interpret(arguments):
            return self.interpreter.run_function
        return run_uninterruptibly(lambda: self._compile_specialisation(arguments))

    def _compile_specialisation(self, arguments: tuple[Any, ...]) -> Callable[..., Result]:
        if numba.config.DISABLE_JIT:  # set by a program, or in numba's configuration file
            return self.interpreter.run_function
        if self._specialisations is None:
            self._specialisations = Specialisations(self.__wrapped__, self._select_implementation)
            self._call = self._specialisations.dispatch
        return self._specialisations.add_entry_point(arguments)


@overload
def kernel[**Parameters, Result](function: Callable[Parameters, Result], /) -> Kernel[Parameters, Result]: ...
@overload
def kernel[**Parameters, Result](
    *, estimate_cost: CostEstimator, substitute: Substitute | None = None
) -> Callable[[Callable[Parameters, Result]], Kernel[Parameters, Result]]: ...
def kernel(
    function: Any = None,
    /,
    *,
    estimate_cost: CostEstimator = count_array_items,
    substitute: Substitute | None = None,
) -> Any:
    """Make `function` a kernel. It may write only to arguments and fields annotated as `Out` or WRITABLE.

    `estimate_cost(*arguments)` estimates a call's inner-loop iterations; by default, one for each array item.
    `substitute` has the effect of `function` and is faster to interpret. If given, the estimate is its own.
    `function` must return no array: numba runs Python to box one, and turns a SIGINT there into SystemError.
    """
    if function is None:
        return lambda function: Kernel(function, estimate_cost, substitute)
    return Kernel(function, estimate_cost, substitute)
