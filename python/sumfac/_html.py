"""A result's summary as tables for a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from itertools import islice
from typing import Any, TypeAlias

Summary: TypeAlias = Mapping[str, Any]
# Labels with their values. Users choose labels, so two may be alike.
Row: TypeAlias = list[tuple[str, Any]]

# Of a longer table, only the first and the last rows are shown.
_MOST_ROWS = 30
_MOST_COLUMNS = 10


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_text, value))})"
    if isinstance(value, Mapping):
        region = f" in {value['region']}" if "region" in value else ""
        return f"{_text(value.get('value'))} at {_text(value['at'])}{region}"
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"
    return "\N{EN DASH}" if value is None else str(value)


def _cells(tag: str, values: Iterable[Any]) -> str:
    return "".join(f"<{tag}>{escape(_text(value))}</{tag}>" for value in values)


def _table(lines: Sequence[str]) -> str:
    if len(lines) > _MOST_ROWS + 1:
        half = _MOST_ROWS // 2
        lines = [*lines[:half], "<td>&vellip;</td>", *lines[-half:]]
    rows = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table>{rows}</table>" if rows else ""


def _grid(rows: Sequence[Row]) -> str:
    rows = [row[:_MOST_COLUMNS] for row in rows]
    head = [_cells("th", (label for label, _ in row)) for row in rows[:1]]
    return _table(head + [_cells("td", (value for _, value in row)) for row in rows])


def _asked(summary: Summary) -> Iterator[tuple[str, Any]]:
    for probe in summary["probes"]:
        yield f"u at {_text(probe['at'])}", probe["value"]
    for probe in summary.get("probe", ()):
        yield probe["name"], probe["value"]
    for extremes in summary.get("extremes", ()):
        yield f"least {extremes['name']}", extremes["min"]
        yield f"largest {extremes['name']}", extremes["max"]
    yield from summary["integrals"].items()


def _found(summary: Summary) -> Iterator[tuple[str, Any]]:
    labels = {
        "error_estimate": "estimated error",
        "peak": "peak von Mises stress" if "peak_von_mises" in summary else "peak flux",
        "kinetic_energy": "kinetic energy",
        "load_steps": "load steps",
    }
    yield from ((labels[key], summary[key]) for key in labels if key in summary)
    yield from _asked(summary)


def _solution(summary: Summary) -> Iterator[tuple[str, Any]]:
    yield from _found(summary)
    for reaction in summary["reactions"]:
        yield f"reaction on {', '.join(reaction['on'])}", reaction.get("value")
    if "balance" in summary:
        yield "out of balance", summary["balance"]["imbalance"]
    yield "L2 norm", summary["l2_norm"]


def _mode_values(summary: Summary) -> tuple[str, list[float]]:
    labels = {
        "frequencies": "frequency, Hz",
        "eigenvalues": "rate of decay",
        "load_factors": "load factor",
    }
    present = ((label, summary[key]) for key, label in labels.items() if key in summary)
    return next(present, ("", []))


def _modes(summary: Summary) -> list[Row]:
    label, values = _mode_values(summary)
    return [
        [("mode", k + 1), (label, value), *_asked(mode)]
        for k, (value, mode) in enumerate(zip(values, summary.get("modes", ())))
    ]


def _round(summary: Summary) -> Row:
    """Of several cases, the one with the largest error."""
    worst = max(
        summary.get("cases", [summary]), key=lambda case: case.get("error_estimate", 0)
    )
    _, values = _mode_values(summary)
    return [
        ("degree", summary["degree"]),
        ("cells", summary["n_cells"]),
        ("unknowns", summary["n_dofs"]),
        *((f"mode {k + 1}", value) for k, value in enumerate(values[:3])),
        *([("case", worst["name"])] if "name" in worst else []),
        *islice(() if "eigenvalues" in summary else _found(worst), 4),
    ]


def _headline(summary: Summary) -> str:
    ending = summary["ending"].replace("_", " ")
    if "failure" in summary:
        ending = f"STOPPED: {summary['failure']}"
    elif not summary["converged"]:
        ending = f"NOT CONVERGED: {ending}"
    is_case = "name" in summary and "cases" not in summary
    work = "steps" if "steps" in summary else "iterations"
    parts = [
        f"case {summary['name']}" if is_case else "",
        "{n_dofs:,} unknowns on {n_cells:,} cells of degree {degree}".format(**summary),
        f"t = {_text(summary['time'])}" if "time" in summary else "",
        f"{summary[work]} {work}",
        ending,
        "the peak is a singularity" if summary.get("singularity") else "",
    ]
    return "; ".join(filter(None, parts))


def as_html(summary: Summary) -> str:
    # The top repeats the first case or the first mode, which have tables of their own.
    is_repeated = "cases" in summary or "eigenvalues" in summary
    own = () if is_repeated else _solution(summary)
    cases = summary.get("cases", ())
    tables = [
        _table([_cells("th", [label]) + _cells("td", [value]) for label, value in own]),
        _grid([[("case", case["name"]), *_found(case)] for case in cases]),
        _grid(_modes(summary)),
        _grid([_round(each) for each in summary.get("rounds", ())]),
    ]
    head = f"<p><b>sumfac.Result</b>: {escape(_headline(summary))}</p>"
    # Jupyter would take what stands between two dollar signs for LaTeX.
    return f'<div class="tex2jax_ignore mathjax_ignore">{head}{"".join(tables)}</div>'
