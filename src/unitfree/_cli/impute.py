"""`unitfree impute`: fill the missing cells of a file from its nearest rows."""

from argparse import Namespace

import pyarrow as pa
import pyarrow.compute as pc

from .. import Imputer
from .arguments import DEFAULT_K
from .cells import is_date, is_number, is_text
from .columns import TrainingColumn
from .errors import format_count
from .training import TrainingFile
from .writing import Output


def run_impute(training: TrainingFile, options: Namespace) -> None:
    """Write the training file with the missing cells of its measured columns filled."""
    training.select_columns({})
    training.print_summary()
    with training.translate_errors():
        imputer = Imputer.fit(
            training.values,
            options.k or DEFAULT_K,
            options.weights or "uniform",
            **training.make_fit_options(),
        )
        filled = imputer.transform(training.values, progress=training.shows_progress)
    output = Output(options.output, options)
    table = training.get_batch().make_output(output, {})
    output_columns, filled_count = table.columns, 0
    for column in training.columns:
        before, after = column.values, filled[column.name].combine_chunks()
        if after.null_count == before.null_count:
            continue
        filled_count += before.null_count - after.null_count
        is_filled = pc.and_(before.is_null(), after.is_valid())
        cells = output_columns[column.index].combine_chunks()
        if output.is_parquet and not is_text(cells.type):
            cells = _encode_like(after, cells)
        else:
            fills = output.format_values(_spell_values(training, column, after.filter(is_filled), options))
            cells = pc.replace_with_mask(cells.cast(pa.string()), is_filled, fills.cast(pa.string()))
        output_columns[column.index] = cells
    output.write_tables([pa.Table.from_arrays(output_columns, table.column_names)])
    training.print_note(f"Filled {format_count(filled_count, 'cell')}.")


def _encode_like(values: pa.Array, original: pa.Array) -> pa.Array:
    """Return `values` with the dictionary of `original`, and so with its order, if it has one."""
    if not pa.types.is_dictionary(original.type):
        return values
    indices = pc.index_in(values, original.dictionary).cast(original.type.index_type)
    if indices.null_count > values.null_count:  # the levels were trimmed or merged
        return values
    return pa.DictionaryArray.from_arrays(indices, original.dictionary, ordered=original.type.ordered)


def _spell_values(
    training: TrainingFile, column: TrainingColumn, values: pa.Array, options: Namespace
) -> pa.Array:
    """Return `values` in the notation of their column, so that the same flags read the result."""
    if column.type_name == "number" and is_number(values.type):
        return values
    if column.type_name == "timestamp" and is_date(values.type):
        if options.date_format is None:
            return values
        return pa.array([value.strftime(options.date_format) for value in values.to_pylist()])
    if column.type_name == "duration":
        return values
    levels, spellings = training.find_spellings(column.index, column.values)
    return spellings.take(pc.index_in(values, levels))
