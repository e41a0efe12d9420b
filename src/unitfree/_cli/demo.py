"""`unitfree demo`: a prediction that changes from kilograms to grams unless the columns are standardised."""

import numpy as np

from .. import Classifier, ConstantColumnError, Scaler

PARCELS = np.array([[1.0, 100.0], [2.0, 130.0]])  # kilograms, millimetres
LABELS = ["small", "large"]
QUERY = np.array([1.4, 128.0])
UNIT_FACTORS = {"kg, mm": np.array([1.0, 1.0]), "g, mm": np.array([1000.0, 1.0])}


def run_demo() -> None:
    for name, (mass, length), label in zip("ABx", [*PARCELS, QUERY], [*LABELS, "?"], strict=True):
        print(f"{name} = ({mass:g} kg, {length:g} mm)  {label}")
    print(f"\n{'coordinates':<26}{'d2(x, A)':>10}{'d2(x, B)':>10}  answer")
    for scaling, scaler in (("raw", Scaler([0, 0], [1, 1])), ("standardised from", None)):
        for unit, factors in UNIT_FACTORS.items():
            model = Classifier.fit(PARCELS * factors, LABELS, k=1, scaler=scaler)
            distances = (model.scaler.squared_distance(QUERY * factors, row) for row in PARCELS * factors)
            cells = "".join(f"{np.round(distance, 4):>10g}" for distance in distances)
            print(f"{f'{scaling} {unit}':<26}{cells}  {model.predict(QUERY * factors)}")
    print("\nWith a third column, 20 degrees for every parcel:")
    try:
        Scaler.fit(np.column_stack([PARCELS, [20.0, 20.0]]))
    except ConstantColumnError as error:
        print(f"ConstantColumnError: {error}")
