"""Draw regions.png, the README's picture: `python docs/regions.py`, with the `bench` extra."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap

from unitfree import Classifier, Scaler

IDENTITY_SCALER = Scaler([0, 0], [1, 1])
PANELS = [
    ("Raw kilograms: length decides", "kg", 1, IDENTITY_SCALER),
    ("Raw grams: mass decides", "g", 1000, IDENTITY_SCALER),
    ("Standardised: the same from either unit", "kg or 1000 g", 1, None),
]


def main() -> None:
    rng = np.random.default_rng(4)
    labels = np.arange(40) % 2
    parcels = np.array([[1.1, 103], [1.9, 127]])[labels] + rng.normal(size=(40, 2)) * [0.27, 8]
    mass, length = np.meshgrid(np.linspace(0.3, 2.7, 600), np.linspace(80, 150, 600))
    grid = np.column_stack([mass.ravel(), length.ravel()])
    figure, axes = plt.subplots(1, 3, figsize=(11, 3.7), sharey=True, layout="constrained")
    for axis, (title, unit, factor, scaler) in zip(axes, PANELS, strict=True):
        factors = np.array([factor, 1])
        predictions = Classifier.fit(parcels * factors, labels, k=3, scaler=scaler).predict(grid * factors)
        axis.pcolormesh(
            mass * factor,
            length,
            predictions.reshape(mass.shape),
            cmap=ListedColormap(["#d3e5f5", "#fbdfc3"]),
        )
        for label, (name, colour, marker) in enumerate(
            [("small", "#1b5e9b", "o"), ("large", "#c25a00", "^")]
        ):
            axis.scatter(*(parcels[labels == label] * factors).T, c=colour, marker=marker, s=24, label=name)
        axis.set(title=title, xlabel=f"mass ({unit})")
    axes[0].set_ylabel("length (mm)")
    axes[0].legend(loc="upper left")
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
