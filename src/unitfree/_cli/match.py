"""`unitfree match`: match treated and control rows, and write the pairs, weights, balance and effect."""

from argparse import Namespace

import pyarrow as pa
import pyarrow.compute as pc

from .. import match_rows
from .errors import CommandError, format_names
from .training import TrainingFile
from .writing import Output


def run_match(training: TrainingFile, options: Namespace) -> None:
    """Write the pairs. With --outcome, print the effect, and write the pairs only to a file."""
    treatment_index = training.file.get_column_index(options.treatment, "named by --treatment")
    reserved = {treatment_index: "treatment"}
    variables = {treatment_index: _read_treatment(training, treatment_index, options)}
    if options.outcome is not None:
        outcome_index = training.file.get_column_index(options.outcome, "named by --outcome")
        if outcome_index == treatment_index:
            raise CommandError(f"--outcome and --treatment both name {options.outcome!r}. They must differ.")
        reserved[outcome_index] = "outcome"
        variables[outcome_index] = training.read_numbers(outcome_index, "An estimate needs every outcome.")
    training.select_columns(reserved)
    training.print_summary()

    data = training.values
    for index, values in variables.items():
        data = data.append_column(training.file.get_column_name(index), values)
    treatment_name, *outcome_names = data.column_names[len(training.columns) :]
    with training.translate_errors():
        matching = match_rows(
            data,
            treatment_name,
            k=options.k,
            replace=options.replace,
            estimand=options.estimand,
            columns=training.values.column_names,
            **training.make_fit_options(),
        )
        effect = matching.estimate_effect(*outcome_names) if outcome_names else None
        pairs = matching.to_frame("pyarrow") if effect is None or options.output else None
        balance = matching.compute_balance(library="pyarrow")
    _print_diagnostics(training, balance, len(matching.unmatched))

    batch = training.get_batch()
    if options.balance:
        Output(options.balance, options).write_columns(
            dict(zip(balance.column_names, balance.columns, strict=True))
        )
    if options.weighted:
        output = Output(options.weighted, options)
        output.write_tables([batch.make_output(output, {"match_weight": pa.array(matching.weights)})])
    if pairs is not None:
        output = Output(options.output, options)
        rows, matches, distances, weights = (column.combine_chunks() for column in pairs.columns)
        added = {
            "row": pc.add(rows, 1),
            "distance": distances,
            "weight": weights,
            "match_row": pc.add(matches, 1),
        }
        output.write_tables(
            [batch.take_rows(rows).make_output(output, added, {"match_": batch.take_rows(matches)})]
        )
    if effect is not None:
        Output(None, options).write_row(
            estimand=options.estimand,
            estimate=effect.estimate,
            standard_error=effect.standard_error,
            unmatched_rows=len(matching.unmatched),
        )


def _read_treatment(training: TrainingFile, index: int, options: Namespace) -> pa.Array:
    """Return the cells of the treatment or, with --treated, the mask of the treated rows."""
    values = training.read_column(index, "category").values
    if options.treated is None:
        return values
    levels, spellings = training.find_spellings(index, values)
    names = spellings.cast(pa.string()).to_pylist()
    if len(names) != 2 or options.treated not in names:
        raise CommandError(
            f"{training.file.label}: the treatment must have two values, one of them {options.treated!r} "
            f"(--treated), got {format_names(names, 10)}."
        )
    return pc.equal(values, levels[names.index(options.treated)])


def _print_diagnostics(training: TrainingFile, balance: pa.Table, unmatched_count: int) -> None:
    for stage in "before", "after":
        differences = pc.abs(balance[f"smd_{stage}"])
        row_index = pc.index(differences, pc.max(differences)).as_py()
        if row_index >= 0:
            training.print_note(
                f"Largest standardised mean difference {stage} matching: "
                f"{differences[row_index].as_py():.3g}, in {balance['column'][row_index]}."
            )
    training.print_note(f"Rows without a match: {unmatched_count:,}.")
