"""`unitfree standardise`: replace each numeric column by its z-scores under the training file's μ and σ."""

from argparse import Namespace
from collections.abc import Iterator

import pyarrow as pa

from .. import Scaler
from .reading import InputFile
from .training import TrainingFile
from .writing import Output


def run_standardise(training: TrainingFile, queries: InputFile | None, options: Namespace) -> None:
    """Write the standardised rows of `queries`, or of the training file if that is None."""
    training.select_columns({}, numbers_only=True)
    training.print_summary()
    with training.translate_errors():
        scaler = Scaler.fit(training.values, **training.make_scaler_options())
    output = Output(options.output, options)

    def iter_tables() -> Iterator[pa.Table]:
        for batch in [training.get_batch()] if queries is None else training.iter_query_batches(queries):
            with batch.translate_errors():
                scores = scaler.transform(batch.values)
            table, kept_names = batch.make_output(output, {}), set(scores.column_names)
            columns = dict(enumerate(zip(table.column_names, table.columns, strict=True)))
            for name, index in zip(batch.values.column_names, batch.column_indices, strict=True):
                if name in kept_names:
                    columns[index] = columns[index][0], output.format_values(scores[name].combine_chunks())
                else:
                    del columns[index]
            yield pa.Table.from_arrays(
                [cells for _, cells in columns.values()], [name for name, _ in columns.values()]
            )

    output.write_tables(iter_tables())
