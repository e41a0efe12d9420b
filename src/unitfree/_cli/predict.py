"""`unitfree predict`: fit a classifier or a regressor, and add its predictions to the query rows."""

import shlex
from argparse import Namespace
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import Classifier, Regressor, tune_classifier, tune_regressor
from .arguments import DEFAULT_K
from .batches import FileBatch
from .cells import has_only_integers, is_date, is_number
from .errors import CommandError, format_count
from .reading import InputFile
from .training import TrainingFile
from .writing import Output

_MAX_INTEGER_CLASS_COUNT = 10


def run_predict(training: TrainingFile, queries: InputFile | None, options: Namespace) -> None:
    """Write the predictions for `queries`, or print the leave-one-out score if that is None."""
    target_index = training.file.get_column_index(options.target, "named by --target")
    is_classification = options.task == "classification"
    targets = training.read_column(target_index, "category" if is_classification else None).values
    reserved, sample_weights = {target_index: "target"}, None
    if options.sample_weight is not None:
        weight_index = training.file.get_column_index(options.sample_weight, "named by --sample-weight")
        reserved[weight_index] = "weight"
        sample_weights = training.read_numbers(
            weight_index, "Every row with a target needs a weight.", targets.is_valid()
        )
        if (row_index := pc.index(pc.less(sample_weights, 0), True).as_py()) >= 0:
            raise CommandError(
                f"{training.file.label}, row {row_index + 1}: --sample-weight must be >= 0, "
                f"got {sample_weights[row_index]}."
            )
        sample_weights = sample_weights.filter(targets.is_valid()).to_numpy()
    training.select_columns(reserved)
    if options.task is None:
        is_classification = _has_class_labels(targets)
    _check_targets(targets, is_classification, training.file.label, options)
    training.print_summary()
    if targets.null_count:
        training.print_note(
            f"Left out of training: {format_count(targets.null_count, 'row')} without a target."
        )
        training.keep_rows(targets.is_valid())
        targets = targets.drop_null()

    labels = None
    if is_classification:
        classes, labels = training.find_spellings(target_index, targets)
        values = pc.index_in(targets, classes).to_numpy()
    else:
        values = targets.cast(pa.float64(), safe=False).to_numpy()
    task = "Regression" if labels is None else f"Classification into {len(labels)} classes"
    training.print_note(task + ("." if options.task else " (--task overrides this)."))
    model_options = {"sample_weight": sample_weights, "unmatched": options.unmatched}
    if labels is not None and options.class_weight:
        model_options["class_weight"] = _resolve_class_weights(options.class_weight, labels)
    model = _fit_model(training, values, is_classification, model_options, options)

    output = Output(options.output, options)

    def make_table(batch: FileBatch, predictions: Any, probabilities: Any) -> pa.Table:
        predicted = _to_arrow(predictions) if labels is None else labels.take(_to_arrow(predictions))
        added = {options.output_column: predicted}
        if labels is not None and options.probabilities:
            names = (f"probability_{label}" for label in labels.to_pylist())
            added |= dict(zip(names, map(_to_arrow, probabilities.T), strict=True))
        return batch.make_output(output, added)

    def iter_tables(file: InputFile) -> Iterator[pa.Table]:
        for batch in training.iter_query_batches(file):
            with batch.translate_errors():
                probabilities = model.predict_proba(batch.values) if options.probabilities else None
                predictions = model.predict(batch.values)
            yield make_table(batch, predictions, probabilities)

    if queries is not None:
        output.write_tables(iter_tables(queries))
        return
    with training.translate_errors():
        predictions = model.predict_others(progress=training.shows_progress)
        probabilities = model.predict_proba_others() if options.probabilities else None
    if options.output:
        output.write_tables([make_table(training.get_batch(), predictions, probabilities)])
    is_matched = ~np.ma.getmaskarray(predictions)
    if not is_matched.any():
        raise CommandError(f"{training.file.label}: no row has an eligible neighbour. Relax the constraints.")
    _print_scores(values[is_matched], np.ma.getdata(predictions)[is_matched], is_classification, options)


def _to_arrow(values: Any) -> pa.Array:
    return pa.array(np.ma.getdata(values), mask=np.ma.getmaskarray(values))


def _resolve_class_weights(arguments: list[Any], labels: pa.Array) -> dict[int, float] | str:
    """Return the option `class_weight` for a model whose classes are the indices of `labels`."""
    if "balanced" in arguments:
        if len(arguments) > 1:
            raise CommandError("--class-weight takes either `balanced` or factors by label, not both.")
        return "balanced"
    names = labels.cast(pa.string()).to_pylist()
    for label, _ in arguments:
        if label not in names:
            raise CommandError(
                f"--class-weight names {label!r}, but the classes are {', '.join(names[:30])}."
            )
    return {names.index(label): factor for label, factor in arguments}


def _has_class_labels(targets: pa.Array) -> bool:
    """Return whether `targets` are not numbers, or are a few integers that each occur twice on average."""
    if not is_number(targets.type):
        return not is_date(targets.type)
    max_count = min(_MAX_INTEGER_CLASS_COUNT, (len(targets) - targets.null_count) / 2)
    return pc.count_distinct(targets).as_py() <= max_count and has_only_integers(targets)


def _check_targets(targets: pa.Array, is_classification: bool, label: str, options: Namespace) -> None:
    prefix = f"{label}: the target {options.target!r}"
    if targets.null_count == len(targets):
        raise CommandError(f"{prefix} has no values that can be predicted.")
    if is_classification:
        return
    if not (is_number(targets.type) or pa.types.is_boolean(targets.type)):
        raise CommandError(
            f"{prefix} holds values such as '{targets.drop_null()[0]}', and regression needs numbers. Pass "
            "--task classification, or --numeric if they are numbers with leading zeros."
        )
    if options.probabilities or options.class_weight:
        flag = "--probabilities" if options.probabilities else "--class-weight"
        raise CommandError(f"{prefix} is treated as a quantity. {flag} needs --task classification.")


def _fit_model(
    training: TrainingFile,
    values: Any,
    is_classification: bool,
    model_options: dict[str, Any],
    options: Namespace,
) -> Any:
    fit_options = model_options | training.make_fit_options()
    with training.translate_errors():
        if not options.tune:
            model_type = Classifier if is_classification else Regressor
            return model_type.fit(
                training.values, values, options.k or DEFAULT_K, options.weights or "uniform", **fit_options
            )
        tune_model = tune_classifier if is_classification else tune_regressor
        tuned = tune_model(
            training.values,
            values,
            k=options.k,
            weights=options.weights,
            progress=training.shows_progress,
            **fit_options,
        )
    score_name = "Brier skill" if is_classification else "R2"
    training.print_note(f"Tuned: {_format_flags(tuned.options)}")
    training.print_note(
        f"Leave-one-out {score_name}: {tuned.score:.3f}. Scores of the rows used for tuning are optimistic."
    )
    return tuned.model


def _format_flags(tuned: Mapping[str, Any]) -> str:
    """Return the flags that give the `tuned` options without --tune."""
    flags = ["-k", str(tuned["k"]), "--weights", tuned["weights"], "--metric", tuned["metric"]]
    ranked = tuned["ranked"]
    flags += ["--ranked=all"] if ranked is True else [f"--ranked={name}" for name in ranked or ()]
    flags += [f"--importance={name}={factor}" for name, factor in tuned.get("importance", {}).items()]
    return shlex.join(flags)


def _print_scores(expected: Any, predictions: Any, is_classification: bool, options: Namespace) -> None:
    # Sorting makes the floating-point sums independent of the row order.
    if is_classification:
        scores = {
            "accuracy": np.mean(expected == predictions),
            "baseline_accuracy": np.bincount(expected).max() / len(expected),
        }
    else:
        mean_squared_error, variance = np.sort((expected - predictions) ** 2).mean(), np.sort(expected).var()
        scores = {
            "r2": 1 - mean_squared_error / variance if variance else np.nan,
            "rmse": mean_squared_error**0.5,
        }
    Output(None, options).write_row(
        rows=len(expected), **{name: float(f"{score:.6g}") for name, score in scores.items()}
    )
