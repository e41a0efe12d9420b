"""Print the speed-up of unitfree over its peers: `python benchmarks/run.py [SECTION ...]`."""

import argparse
import os
import platform
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version

SECTIONS = (
    "units",
    "certificate",
    "scaling",
    "narrow",
    "wide",
    "wide_mixed",
    "variants",
    "metrics",
    "gaps",
    "constraints",
    "mahalanobis",
    "cliffs",
    "models",
    "tuning",
    "tables",
    "imputing",
    "graphs",
    "joins",
    "matching",
    "small",
    "interfaces",
    "options",
    "reading",
    "dates",
    "startup",
    "shell",
    "memory",
    "blocks",
    "shards",
)
PACKAGES = (
    "numpy",
    "numba",
    "scikit-learn",
    "scipy",
    "polars",
    "pykdtree",
    "pynanoflann",
    "flannrust",
    "quitefastmst",
    "faiss-cpu",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument(
        "--blas", help="the OpenBLAS kernel for the peers (default: the widest that runs here)"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown section {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")

    # These are read when the peers load. By default, faiss's OpenBLAS can select a slow kernel.
    from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

    features = get_host_cpu_features()
    default_kernel = "SkylakeX" if features.get("avx512bw") else "Haswell" if features.get("avx2") else ""
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ["OPENBLAS_CORETYPE"] = arguments.blas or default_kernel
    os.environ["UNITFREE_COMPILE"] = "always"  # Otherwise small cases would run in the interpreter.
    thread_count = os.environ.setdefault("UNITFREE_THREADS", str(os.process_cpu_count()))
    os.environ.update(
        dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), thread_count)
    )
    sections = arguments.sections or SECTIONS
    if (
        len(sections) > 1
    ):  # Once faiss is loaded, scikit-learn's brute force is many times slower on small tables.
        for section in sections:
            subprocess.run([sys.executable, __file__, section, f"--blas={arguments.blas or ''}"], check=True)
        return

    cpu_target = os.environ.get("NUMBA_CPU_NAME", "host")
    machine = f"{get_host_cpu_name()}, {thread_count} threads"
    print(f"{machine}, Python {platform.python_version()}, compiled for {cpu_target}")
    print(", ".join(f"{package} {version(package)}" for package in PACKAGES))
    print(f"\n## {sections[0]}\n")
    import_module(f"speed.{sections[0]}").run_section()
    libraries = import_module("threadpoolctl").threadpool_info()
    kernels = (f"{each['prefix']} {each['architecture']}" for each in libraries if "architecture" in each)
    print(f"\nBLAS: {', '.join(kernels)}\n")


if __name__ == "__main__":
    main()
