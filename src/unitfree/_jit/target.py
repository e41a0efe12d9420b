"""The instruction sets of the processor that numba compiles for."""

import re
from functools import cache

from llvmlite import binding
from numba import config

# For each feature, a vector type and the instruction that adds two such vectors only with that feature.
_PROBES = frozendict(
    avx2=("<8 x i32>", r"vpaddd\s.*[yz]mm"),
    avx512f=("<16 x i32>", r"vpaddd\s.*zmm"),
    avx512bw=("<32 x i16>", r"vpaddw\s.*zmm"),
)


def has_feature(name: str) -> bool:
    """Return whether the target processor has the feature that LLVM calls `name`."""
    processor = binding.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME
    features = _get_host_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return _probe_feature(name, processor, features)


def _get_host_features() -> str:
    """Return the feature string that numba gives to LLVM by default."""
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot detect the features, and numba then uses none
        return ""
    if not config.ENABLE_AVX:
        features.update({name: False for name in features if name.startswith("avx")})
    return str(features.flatten())


@cache
def _probe_feature(name: str, processor: str, features: str) -> bool:
    """Compile an addition, because a processor's name implies features, and features imply each other."""
    vector, instruction = _PROBES[name]
    module = binding.parse_assembly(
        f"define {vector} @probe({vector} %a, {vector} %b) {{ %sum = add {vector} %a, %b ret {vector} %sum }}"
    )
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    assembly = target.create_target_machine(cpu=processor, features=features).emit_assembly(module)
    return re.search(instruction, assembly) is not None
