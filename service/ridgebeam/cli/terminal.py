"""Writing to the terminal. Nothing passes through markup, and control characters are spelled out."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

Progress = Callable[[float, str], None]
# C0 and C1 controls, line separators, and the marks that reorder text.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def figure(value: Any, sign: str = "") -> str:
    """A cell, with four significant digits or all of its whole part."""
    if value is None:
        return "-"
    if not isinstance(value, int | float):
        return plain(str(value))
    return format(value, f"{sign},.0f" if 1000 <= abs(value) < 1e15 else f"{sign},.4g")


def say(text: str = "", stream: TextIO | None = None) -> None:
    stream, text = stream or sys.stdout, plain(text)
    if stream.isatty():
        width = shutil.get_terminal_size().columns
        text = textwrap.fill(
            text, width, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
        )
    print(text, file=stream, flush=True)


def warn(text: str) -> None:
    say(text, sys.stderr)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 1) -> None:
    """The first `left` columns are words, and the rest figures."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, title in enumerate(header):
        grid.add_column(plain(title), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(figure, row))
    width = None if sys.stdout.isatty() else 10_000
    Console(markup=False, emoji=False, highlight=False, width=width).print(grid)


@contextmanager
def progress_bar(stage: str, shown: bool = True) -> Iterator[Progress]:
    """On a terminal only. It pulses until it is first told a share."""
    if not (shown and sys.stderr.isatty()):
        yield lambda share, stage: None
        return
    from rich import progress
    from rich.console import Console

    text = progress.TextColumn("{task.description}", markup=False)
    parts = progress.BarColumn(30), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), text
    with progress.Progress(
        *parts, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(stage, total=None)
        yield lambda share, stage: bar.update(task, total=1, completed=share, description=plain(stage))
