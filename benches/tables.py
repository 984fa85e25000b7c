"""Compact tables of text."""

from collections.abc import Iterable, Sequence


def as_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)


def print_table(
    title: str, heading: Sequence[object], rows: Iterable[Sequence[object]]
) -> None:
    lines = [[as_text(value) for value in row] for row in (heading, *rows)]
    if len(lines) == 1:
        return
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(f"\n{title}")
    for label, *values in lines:
        padded = (value.rjust(width) for value, width in zip(values, widths[1:]))
        print(label.ljust(widths[0]), *padded, flush=True)
