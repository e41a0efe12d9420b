"""The driver of the data commands: it opens the files, runs one, and reports errors without a traceback."""

import signal
import sys
from argparse import Namespace
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from .errors import CommandError, print_note
lazy from .impute import run_impute
lazy from .match import run_match
lazy from .predict import run_predict
lazy from .reading import InputFile
lazy from .search import run_search
lazy from .standardise import run_standardise
lazy from .training import TrainingFile
lazy from .writing import check_output_path


def run_data_command(options: Namespace) -> int:
    """Run `options.subcommand`. Return 0, or print an error and return 1."""
    # SystemExit unwinds the stack, which removes the temporary files.
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _open_files_and_run(options)
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except (CommandError, MemoryError, NotImplementedError, ValueError) as error:
        # Arrow raises NotImplementedError for an operation that a Parquet type lacks.
        message = str(error) or "out of memory."
    else:
        return 0
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    print_note(f"unitfree {options.subcommand}: error: {message}")
    return 1


def _get_file_options(options: Namespace, file_index: int, file_count: int) -> Namespace:
    """Return `options` with the counts of rows to skip in input `file_index`, which are None by default."""
    file_options = Namespace(**vars(options))
    for name in "skip_rows", "skip_after_header", "skip_footer":
        if (counts := getattr(options, name)) is None:
            continue
        if len(counts) != file_count:  # one count for both files could silently drop a row of data
            flag, count = "--" + name.replace("_", "-"), counts[0]
            examples = f"{count},0 or 0,{count} or {count},{count}" if file_count == 2 else count
            raise CommandError(f"{flag} needs one count for each input file, as in {flag} {examples}.")
        setattr(file_options, name, counts[file_index])
    return file_options


def _open_files_and_run(options: Namespace) -> None:
    if not all(map(find_spec, ("pyarrow", "tqdm"))):
        raise CommandError(
            'this command needs pyarrow and tqdm. In a clone of unitfree, run: pip install ".[cli]"'
        )
    inputs = [name for name in (options.train, vars(options).get("queries")) if name is not None]
    if inputs == ["-", "-"]:
        raise CommandError("only one of the two inputs can be standard input.")
    if options.thousands == (options.decimal or "."):
        raise CommandError(
            f"--thousands and --decimal are both {options.thousands!r}. Pass the other --decimal."
        )
    outputs = [
        name for flag in ("output", "balance", "weighted") if (name := vars(options).get(flag)) is not None
    ]
    if len({Path(name).resolve() for name in outputs}) < len(outputs):
        raise CommandError(f"each output needs its own file, got {', '.join(outputs)}.")
    for name in outputs:
        check_output_path(name, inputs)
    with ExitStack() as stack:
        files = [
            InputFile(name, _get_file_options(options, index, len(inputs)), stack)
            for index, name in enumerate(inputs)
        ]
        training, queries = TrainingFile(files[0], options), files[1] if len(files) > 1 else None
        match options.subcommand:
            case "predict":
                run_predict(training, queries, options)
            case "impute":
                run_impute(training, options)
            case "search":
                run_search(training, queries, options)
            case "match":
                run_match(training, options)
            case "standardise":
                run_standardise(training, queries, options)
