"""Draw speed.png from the first table of benchmarks.md: `python docs/speed.py`, with the `bench` extra."""

import re
from pathlib import Path

import matplotlib.pyplot as plt


def read_speedups() -> list[tuple[str, float, float]]:
    """Return each workload with its lowest and highest speed-up."""
    page = Path(__file__).with_name("benchmarks.md").read_text("utf-8").partition("\n## ")[0]
    rows = re.findall(r"^\| (.+?) \| .+? \| ([\d.]+) to ([\d.]+) \|$", page, re.MULTILINE)
    return [(workload, float(lowest), float(highest)) for workload, lowest, highest in rows]


def main() -> None:
    figure, axis = plt.subplots(figsize=(10, 5.5), layout="constrained")
    for workload, lowest, highest in reversed(read_speedups()):
        axis.plot([lowest, highest], [workload, workload], "o-", color="#1b5e9b", linewidth=3)
    axis.axvline(1, color="black", linewidth=1)
    axis.set(xscale="log", xlabel="speed-up over the fastest peer, from the worst case to the best (Zen 3)")
    ticks = [0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 300]
    axis.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
