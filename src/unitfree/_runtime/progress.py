"""An optional progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def open_progress_bar(total: int, enabled: bool, unit: str = "query") -> Iterator[Callable[[int], object]]:
    """Yield a callback that advances the bar towards `total` by a count. It does nothing unless `enabled`."""
    if not enabled:
        yield lambda _: None
        return
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError(
            'progress=True needs tqdm. In a clone of unitfree, run: pip install ".[progress]"'
        ) from error
    with tqdm(total=total, unit=unit) as bar:
        yield bar.update
