"""Tiered execution of array loops: interpreted while a job is small, and compiled by numba after that.

Importing this package does not import numba. A call descends this list only as far as it needs to:

    decorators, simd    the language of kernels: decorators that only register, and vectors in NumPy
    kernels             dispatches a call, which `policy` may assign to the interpreter
    widening            copies of a kernel with wider vectors, which the interpreter runs faster
    compile_lock        protects all the steps below from a fork or a SIGINT
    compiler            argument types → machine code, from `cache` if the `fingerprint` still matches
    numba_private       every use of numba's private API; `numba_public` is the fallback if a name is missing
    intrinsics          the vector operations in LLVM IR, built with `lowering` for the processor in `target`

`sorting` has the sorts and the heap that kernels call, and `structs` finds the arrays in their arguments.
"""

from .decorators import WRITABLE, Array, Out, allow_allocation, inline, mark_jit_function, mark_jit_struct
from .kernels import kernel
from .simd import boolean, has_avx512, int64, unsigned
from .structs import collect_arrays, freeze_arrays

__all__ = [
    "WRITABLE",
    "Array",
    "Out",
    "allow_allocation",
    "boolean",
    "collect_arrays",
    "freeze_arrays",
    "has_avx512",
    "inline",
    "int64",
    "kernel",
    "mark_jit_function",
    "mark_jit_struct",
    "unsigned",
]
