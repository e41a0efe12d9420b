"""Compare the extracted definitions with `unitfree.reference`, exactly, on seeded tables full of ties.

The theorems speak of the product only as far as the two agree. Usage: compare.py TRACE_PROGRAM
"""

import math
import random
import subprocess
import sys
from fractions import Fraction
from typing import NamedTuple

from unitfree import reference
from unitfree.testing._protocol.messages import to_hex

CASE_COUNT = 1500
RESOLUTIONS = reference.FLOAT64_RESOLUTION, reference.FLOAT32_RESOLUTION, 2.0**-9
# Each in the order of its constructors in Reference.v. A number as the condition is a caliper.
METRICS = "euclidean", "manhattan", "chebyshev"
KINDS = "quantity", "encoded", "unscaled", "category", "ignored"
CONDITIONS = None, "equal", "different", "less"


class Column(NamedTuple):
    kind: str
    resolution: float
    importance: float
    condition: str | float | None

    @property
    def is_standardised(self):
        return self.kind in ("quantity", "encoded")

    def format_words(self):
        is_caliper = isinstance(self.condition, float)
        floats = self.resolution, self.importance, self.condition if is_caliper else 0.0
        condition_index = len(CONDITIONS) if is_caliper else CONDITIONS.index(self.condition)
        return [KINDS.index(self.kind), *map(to_hex, floats), condition_index]


class Case(NamedTuple):
    metric: str
    ddof: int
    k: int
    train: list[list[float]]
    query: list[float]
    columns: list[Column]
    radius: float
    query_rounding: float
    labels: list[int]

    def format_request(self):
        words = [METRICS.index(self.metric), self.ddof, self.k]
        for table in self.train, [self.query]:
            words += [len(table), len(self.query), *(to_hex(value) for row in table for value in row)]
        words += [word for column in self.columns for word in column.format_words()]
        words += [to_hex(self.radius), to_hex(self.query_rounding), *self.labels]
        return " ".join(map(str, words))

    def list_present_values(self, j):
        return [row[j] for row in self.train if not math.isnan(row[j])]

    def list_eligible_rows(self):
        return [
            row_index
            for row_index, row in enumerate(self.train)
            if all(
                column.condition is None or reference.is_eligible(q, x, column.condition, column.resolution)
                for q, x, column in zip(self.query, row, self.columns, strict=True)
            )
        ]


def draw_case(rng):
    """Draw a grid. An offset widens the ties up to the cap, and `shift` moves the query to their edge."""
    row_count, missing_fraction = rng.randint(2, 12), rng.choice([0, 0, 0.2])
    offset, spacing = rng.choice([0, -2, 30, 10**4]), rng.choice([1.0, 0.1])
    shift = rng.choice([0, 2.0 ** -rng.randint(5, 35)])
    columns = [
        Column(
            kind=rng.choices(KINDS, [6, 1, 1, 1, 1])[0],
            resolution=rng.choice(RESOLUTIONS),
            importance=rng.choice([1.0, 1.0, 0.3, 7.0]),
            condition=rng.choices([*CONDITIONS, 2 * spacing], [16, 1, 1, 1, 2])[0],
        )
        for _ in range(rng.randint(1, 4))
    ]

    def draw_cell(position):
        return math.nan if rng.random() < missing_fraction else (offset + position) * spacing

    case = Case(
        metric=rng.choice(METRICS),
        ddof=rng.randrange(2),
        k=rng.randint(1, row_count),
        train=[[draw_cell(rng.randrange(5)) for _ in columns] for _ in range(row_count)],
        query=[draw_cell(rng.randrange(9) / 2 + shift) for _ in columns],
        columns=columns,
        radius=rng.randrange(7) / 2,
        query_rounding=rng.choice(RESOLUTIONS) / 2,
        labels=rng.choices(range(3), k=row_count),
    )
    has_sigma = all(len(set(case.list_present_values(j))) > c.is_standardised for j, c in enumerate(columns))
    return case if has_sigma and case.k <= len(case.list_eligible_rows()) else draw_case(rng)


def fit_column(case, j):
    """Return the divisor, the mismatch divisor and the `Change` of column `j`."""
    (kind, resolution, importance, _), values = case.columns[j], case.list_present_values(j)
    if kind == "ignored":
        return 1.0, 1.0, reference.Change()
    mismatch_divisor = reference.compute_mismatch_divisor(values, importance, kind != "unscaled", resolution)
    if not case.columns[j].is_standardised:
        return reference.divisor(1.0, importance), mismatch_divisor, reference.Change()
    change = reference.Change(
        Fraction(resolution) / 2, reference.drift(values, resolution, case.metric, importance)
    )
    return (
        reference.divisor(reference.standard_deviation(values, case.ddof), importance),
        mismatch_divisor,
        change,
    )


def compute_expected(case):
    metric, _, k, train, query, columns, radius, query_rounding, labels = case
    sigma, mismatch_divisors, changes = zip(*(fit_column(case, j) for j in range(len(columns))), strict=True)
    resolution = [column.resolution for column in columns]
    categorical = [j for j, column in enumerate(columns) if column.kind == "category"]
    cells = [None if column.kind == "ignored" else q for q, column in zip(query, columns, strict=True)]
    every_row = reference.intervals(train, cells, sigma, resolution, metric, categorical, mismatch_divisors)
    rows = {row_index: every_row[row_index] for row_index in case.list_eligible_rows()}
    mixed_changes = [
        change._replace(rounding=Fraction(query_rounding), alike=False) if column.is_standardised else change
        for column, change in zip(columns, changes, strict=True)
    ]
    margins, mixed_margins = (
        [reference.margin(cells, row, sigma, resolution, each, metric) for row in train]
        for each in (changes, mixed_changes)
    )
    stable = [
        reference.is_stable(rows, margins, k),
        reference.are_voters_stable(rows, margins, k),
        reference.is_class_stable(rows, margins, labels, k),
    ]
    can_certify = all(
        change.drift <= reference.MAX_SCALE_PERTURBATION
        and (column.kind != "quantity" or not column.condition)
        for column, change in zip(columns, changes, strict=True)
    )
    full_query, full_row = ([radius if math.isnan(v) else v for v in row] for row in (query, train[0]))
    return {
        "eligible": list(rows),
        "interval": [end for row in rows.values() for end in row],
        "distance": [
            reference.distance(cells, row, sigma, metric, categorical, mismatch_divisors) for row in train
        ],
        "squared_distance": [reference.squared_distance(full_query, full_row, sigma)],
        "inverse_transform": [
            reference.inverse_transform(radius, *pair) for pair in zip(full_query, sigma, strict=True)
        ],
        "nearest": reference.nearest(rows, k),
        "within": reference.within(rows, radius, metric),
        "voters": reference.voters(rows, k),
        "elect": [reference.elect(rows, labels, k, weighted, metric) for weighted in (False, True)],
        "drift": [change.drift for change in changes],
        "margin": margins,
        "mixed_margin": mixed_margins,
        "stable": stable,
        "certified": [can_certify and each for each in stable],
    }


def main(program):
    rng = random.Random(0)
    cases = [draw_case(rng) for _ in range(CASE_COUNT)]
    requests = "".join(case.format_request() + "\n" for case in cases)
    replies = subprocess.run([program], input=requests, stdout=subprocess.PIPE, text=True, check=True).stdout
    flags = []
    for case, reply in zip(cases, replies.splitlines(), strict=True):
        actual = {name: list(map(Fraction, values)) for name, *values in map(str.split, reply.split(";"))}
        for name, values in compute_expected(case).items():
            if actual[name] != values:
                sys.exit(f"Reference.v and reference.py differ in {name} on {case}")
        flags.append(actual["certified"])
    list_count, voter_count, class_count = map(sum, zip(*flags, strict=True))
    print(
        f"Reference.v and reference.py agree on {CASE_COUNT} queries. They certify {list_count} lists, "
        f"{voter_count} sets of voters and {class_count} classes."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
