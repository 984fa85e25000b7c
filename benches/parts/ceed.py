"""BP1, BP3 and BP5 at each degree, against the recorded rates of libCEED 2026-07."""

from functools import partial
from statistics import geometric_mean

from ..context import Context
from ..recorded import libceed_rate
from ..results import Row
from ..tables import print_table
from ..timing import warm_up

# The ratio that must be reached, and the goal.
TARGETS = {
    ("bp3", "trilinear"): (2.6, 3.0),
    ("bp5", "trilinear"): (2.4, 3.0),
    ("bp1", "trilinear"): (1.8, 2.2),
    ("bp3", "quadratic"): (2.0, 2.5),
    ("bp3", "curved"): (1.5, 2.0),
}
DEGREE_1_TARGET = (2.0, 4.0)

# The recorded rates are of bursts. Over a longer run, the card's power limit lowers its clock.
PACES = {"burst": "burst_gdofs_per_second", "sustained": "gdofs_per_second"}
# These rows take so many times as long as others, to reach the sustained rate.
STRETCH = 5

Series = dict[tuple[str, str], dict[int, Row]]


def measure(context: Context) -> Series:
    results, scale = context.results, context.scale
    cases = {
        name: (problem, geometry, degree)
        for problem, geometry in TARGETS
        for degree in scale.degrees
        if degree > 1 or geometry == "trilinear"
        if results.wants(name := f"{problem} {geometry} p={degree}")
    }
    rows: Series = {series: {} for series in TARGETS}
    with context.server() as server:
        apply = partial(server.bench, "apply")
        if context.on_gpu:
            warm_up(
                partial(
                    apply,
                    problem=problem,
                    geometry=geometry,
                    degree=p,
                    dofs=(3 * p) ** 3,
                    seconds=0,
                )
                for problem, geometry, p in cases.values()
            )
        else:
            context.libceed.wait_until_idle()
        for name, (problem, geometry, degree) in cases.items():
            dofs = scale.large // 2 if degree == 1 else scale.large
            job = partial(
                apply,
                problem=problem,
                geometry=geometry,
                degree=degree,
                dofs=dofs,
                seconds=STRETCH * scale.seconds,
            )
            if row := results.measure(name, job):
                rows[problem, geometry][degree] = row
    return rows


def run(context: Context) -> None:
    series = measure(context)
    for pace in PACES:
        report(context, series, pace)


def report(context: Context, series: Series, pace: str) -> None:
    degrees, judge = context.scale.degrees, context.results.judge
    lines: list[list[object]] = []
    all_ratios: list[float] = []
    for (problem, geometry), rows in series.items():
        if not rows:
            continue
        rates = {degree: row[PACES[pace]] for degree, row in rows.items()}
        name = f"{problem.upper()} {geometry}"
        ratios = {p: rate / libceed_rate(problem, p) for p, rate in rates.items()}
        all_ratios += ratios.values()
        higher = [p for p in degrees if p > 1]
        complete = all(p in ratios for p in higher)
        mean = geometric_mean(ratios[p] for p in higher) if complete else None
        lines += [
            [name, *map(rates.get, degrees), ""],
            ["  / libCEED", *map(ratios.get, degrees), mean],
        ]
        bound, goal = TARGETS[problem, geometry]
        judge(f"{name} / libCEED, {pace}", mean, bound, goal=goal)
        bound, goal = DEGREE_1_TARGET
        judge(f"{name} p=1 / libCEED, {pace}", ratios.get(1), bound, goal=goal)
    judge(f"slowest degree / libCEED, {pace}", min(all_ratios, default=None), 1)
    print_table(
        f"G unknowns/s, {pace}, and the ratio to libCEED 2026-07 with its geometric mean from p=2",
        ["p", *degrees, "mean"],
        lines,
    )
