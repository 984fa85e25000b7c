"""A study's report as `sumfac solve --json` prints it. A key is there only if the study has it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .v1 import array_pb2, study_pb2


def _finite(value: Any) -> Any:
    """JSON has no other numbers."""
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _numbers(values: Sequence[float]) -> Any:
    return _finite(values[0] if len(values) == 1 else list(values) or None)


def _present(**keys: Any) -> dict[str, Any]:
    finite = {key: _finite(value) for key, value in keys.items()}
    return {key: value for key, value in finite.items() if value is not None}


def _optional(message: Any, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None


def _probe(probe: study_pb2.Probe) -> dict[str, Any]:
    rows = [list(probe.stress[k : k + 3]) for k in range(0, len(probe.stress), 3)]
    return {
        **_present(name=probe.name or None, at=list(probe.at)),
        "value": _numbers(probe.value),
        **_present(
            stress=rows or None,
            von_mises=_optional(probe, "von_mises"),
            flux=list(probe.flux) or None,
        ),
    }


def _extremum(message: Any, field: str) -> dict[str, Any] | None:
    if (found := _optional(message, field)) is None:
        return None
    return _present(value=found.value, at=list(found.at), region=found.region or None)


def _extremes(found: study_pb2.Extremes) -> dict[str, Any]:
    least, largest = _extremum(found, "min"), _extremum(found, "max")
    return {"name": found.name, "min": least, "max": largest}


def _reaction(found: study_pb2.Reaction) -> dict[str, Any]:
    value, moment = _numbers(found.value), _numbers(found.moment)
    return _present(on=list(found.on), value=value, moment=moment)


def _balance(balance: study_pb2.Balance) -> dict[str, Any]:
    return {
        "body": _numbers(balance.body),
        "boundaries": [
            {"on": list(flow.on), "key": flow.key, "value": _numbers(flow.value)}
            for flow in balance.boundaries
        ],
        "supports": _numbers(balance.supports),
        "absorbed": _numbers(balance.absorbed),
        "imbalance": _finite(balance.imbalance),
    }


def _outcome(solve: array_pb2.SolveSummary) -> dict[str, Any]:
    has_choices = solve.HasField("choices")
    return {
        "converged": solve.converged,
        "ending": array_pb2.Ending.Name(solve.ending).removeprefix("ENDING_").lower(),
        "iterations": solve.iterations,
        "residual": _finite(solve.residual),
        **_present(solver=solve.choices.description if has_choices else None),
        "null_dimension": solve.null_dimension,
    }


def summarise(report: study_pb2.StudyReport) -> dict[str, Any]:
    keys = _present(name=report.name or None, time=_optional(report, "time"))
    if report.HasField("setup"):
        setup = report.setup
        keys.update(degree=setup.degree, n_cells=setup.n_cells, n_dofs=report.n_dofs)
    if report.HasField("summary"):
        keys.update(_outcome(report.summary))
    if report.HasField("load_share"):
        keys.update(load_steps=report.load_steps, load_share=report.load_share)
    if report.HasField("history"):
        history = report.history
        keys.update(steps=history.steps, rejected_steps=history.rejected_steps)
    keys.update(
        volume=_finite(report.volume),
        integral=_numbers(report.integral),
        l2_norm=_finite(report.l2_norm),
    )
    return keys | _present(
        reactions=[_reaction(each) for each in report.reactions],
        balance=_balance(report.balance) if report.HasField("balance") else None,
        peak_von_mises=_optional(report, "peak_von_mises"),
        peak=_extremum(report, "peak"),
        probes=[_probe(each) for each in report.probes],
        probe=[_probe(each) for each in report.probe] or None,
        extremes=[_extremes(each) for each in report.extremes] or None,
        integrals={
            name: _numbers(report.integrals[name].values)
            for name in sorted(report.integrals)
        },
        error_estimate=_optional(report, "error_estimate"),
        kinetic_energy=_optional(report, "kinetic_energy"),
        cases=[summarise(each) for each in report.cases] or None,
        modes=[summarise(each) for each in report.modes] or None,
        eigenvalues=list(report.eigenvalues) or None,
        frequencies=list(report.frequencies) or None,
        load_factors=list(report.load_factors) or None,
        states=[summarise(each) for each in report.states] or None,
        rounds=[summarise(each) for each in report.rounds] or None,
        singularity=report.singularity if report.rounds else None,
        failure=report.failure or None,
    )
