//! The summary of a study, for people.

use std::fmt::{self, Formatter};

use super::report::Report;
use crate::client::proto::{self, Ending, StudyReport};

fn numbers(values: &[f64]) -> String {
    values.iter().map(|number| format!("{number:.6e}")).collect::<Vec<_>>().join("  ")
}

fn line(f: &mut Formatter, label: &str, text: &str) -> fmt::Result {
    let label: String = label
        .chars()
        .map(|own| if own.is_control() { own.escape_debug().to_string() } else { own.into() })
        .collect();
    writeln!(f, "{label:28} {text}")
}

fn placed(proto::Extremum { value, at, region }: &proto::Extremum) -> String {
    // To seven digits, and with no minus before a zero.
    let rounding = 1e-12 * at.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
    let at: Vec<_> = at.iter().map(|&x| if x.abs() <= rounding { 0.0 } else { x as f32 }).collect();
    let region =
        if region.is_empty() { String::new() } else { format!(" in {}", region.escape_debug()) };
    format!("{value:.6e} at {at:?}{region}")
}

fn forces(f: &mut Formatter, found: &StudyReport) -> fmt::Result {
    for proto::Reaction { on, value, moment } in &found.reactions {
        line(f, &format!("reaction on {}", on.join(", ")), &numbers(value))?;
        if !moment.is_empty() {
            line(f, "  moment about the origin", &numbers(moment))?;
        }
    }
    let Some(balance) = &found.balance else { return Ok(()) };
    if balance.body.iter().any(|&entry| entry != 0.0) {
        line(f, "load over the cells", &numbers(&balance.body))?;
    }
    for proto::BoundaryFlow { on, key, value } in &balance.boundaries {
        line(f, &format!("{key} on {}", on.join(", ")), &numbers(value))?;
    }
    if balance.absorbed.iter().any(|&entry| entry != 0.0) {
        line(f, "taken up by the cells", &numbers(&balance.absorbed))?;
    }
    line(f, "out of balance", &format!("{:.0e}", balance.imbalance))
}

/// Those that were asked for.
fn values(f: &mut Formatter, found: &StudyReport) -> fmt::Result {
    for probe in &found.probes {
        line(f, &format!("at {:?}", probe.at), &numbers(&probe.value))?;
        if let (Some(von_mises), &[xx, xy, xz, _, yy, yz, _, _, zz]) =
            (probe.von_mises, &probe.stress[..])
        {
            line(f, "  stress xx, yy, zz", &numbers(&[xx, yy, zz]))?;
            line(f, "  stress xy, xz, yz", &numbers(&[xy, xz, yz]))?;
            line(f, "  von Mises stress", &numbers(&[von_mises]))?;
        } else if !probe.flux.is_empty() {
            line(f, "  flux", &numbers(&probe.flux))?;
        }
    }
    found.probe.iter().try_for_each(|probe| line(f, &probe.name, &numbers(&probe.value)))?;
    for proto::Extremes { name, min, max } in &found.extremes {
        min.iter().try_for_each(|min| line(f, &format!("least {name}"), &placed(min)))?;
        max.iter().try_for_each(|max| line(f, &format!("largest {name}"), &placed(max)))?;
    }
    found.integrals.iter().try_for_each(|(name, own)| line(f, name, &numbers(&own.values)))
}

fn solution(f: &mut Formatter, found: &StudyReport) -> fmt::Result {
    found
        .load_share
        .iter()
        .try_for_each(|_| line(f, "load steps", &found.load_steps.to_string()))?;
    line(f, "integral", &numbers(&found.integral))?;
    line(f, "L2 norm", &numbers(&[found.l2_norm]))?;
    found
        .error_estimate
        .iter()
        .try_for_each(|share| line(f, "estimated error", &format!("{share:.1e}")))?;
    found
        .kinetic_energy
        .iter()
        .try_for_each(|&energy| line(f, "kinetic energy", &numbers(&[energy])))?;
    let peak = if found.peak_von_mises.is_some() { "peak von Mises stress" } else { "peak flux" };
    found.peak.iter().try_for_each(|own| line(f, peak, &placed(own)))?;
    forces(f, found)?;
    values(f, found)
}

fn modes(f: &mut Formatter, found: &StudyReport) -> fmt::Result {
    for (k, mode) in found.modes.iter().enumerate() {
        let text = match (found.frequencies.get(k), found.eigenvalues.get(k)) {
            (Some(frequency), _) => format!("{frequency:.6e} Hz"),
            (None, Some(rate)) => format!("{rate:.6e} is its rate of decay"),
            (None, None) => format!("{:.6e} times the load", found.load_factors[k]),
        };
        line(f, &format!("mode {}", k + 1), &text)?;
        values(f, mode)?;
    }
    Ok(())
}

/// A round's columns: the worst of its cases, and the first few values that were asked for.
fn columns(round: &StudyReport) -> Vec<(String, String)> {
    let cases = || std::iter::once(round).chain(&round.cases);
    let error = cases().filter_map(|case| case.error_estimate).reduce(f64::max);
    let peak = cases().filter_map(|case| Some(case.peak.as_ref()?.value)).reduce(f64::max);
    let setup = round.setup.clone().unwrap_or_default();
    let mut all = vec![
        ("degree".into(), setup.degree.to_string()),
        ("cells".into(), setup.n_cells.to_string()),
        ("unknowns".into(), round.n_dofs.to_string()),
    ];
    all.extend(error.map(|error| ("error".into(), format!("{error:.1e}"))));
    let of_modes =
        if round.frequencies.is_empty() { &round.eigenvalues } else { &round.frequencies };
    let modes = of_modes
        .iter()
        .chain(&round.load_factors)
        .zip(1..)
        .map(|(value, k)| (format!("mode {k}"), *value));
    let peak = peak.filter(|_| round.eigenvalues.is_empty()).map(|peak| ("peak".into(), peak));
    let probes = round.probe.iter().map(|probe| (&probe.name, &probe.value));
    let named = probes.chain(round.integrals.iter().map(|(name, own)| (name, &own.values)));
    let scalars = named
        .filter(|(_, value)| value.len() == 1)
        .map(|(name, value)| (name.escape_debug().to_string(), value[0]));
    all.extend(
        modes.chain(peak).chain(scalars).take(4).map(|(name, value)| (name, numbers(&[value]))),
    );
    all
}

fn rounds(f: &mut Formatter, rounds: &[StudyReport]) -> fmt::Result {
    let Some(first) = rounds.first() else { return Ok(()) };
    let head = columns(first).into_iter().map(|(name, _)| name).collect();
    let rows =
        rounds.iter().map(|round| columns(round).into_iter().map(|(_, text)| text).collect());
    let rows: Vec<Vec<_>> = std::iter::once(head).chain(rows).collect();
    let width = |k: usize| {
        rows.iter().filter_map(|row| row.get(k)).map(|text| text.chars().count()).max().unwrap_or(0)
    };
    writeln!(f)?;
    for row in &rows {
        let cells: Vec<_> =
            row.iter().enumerate().map(|(k, text)| format!("{text:>0$}", width(k))).collect();
        writeln!(f, "{}", cells.join("  "))?;
    }
    Ok(())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { found, warnings, seconds } = self;
        let (summary, n_cells) = (
            found.summary.clone().unwrap_or_default(),
            found.setup.as_ref().map_or(0, |setup| setup.n_cells),
        );
        warnings.iter().try_for_each(|warning| writeln!(f, "warning: {warning}"))?;
        writeln!(f, "{n_cells} cells, {} unknowns, volume {:.6e}", found.n_dofs, found.volume)?;
        let ending = match summary.ending() {
            _ if !found.failure.is_empty() => &format!("STOPPED: {}\nstopped", found.failure),
            Ending::Converged => "converged",
            Ending::IterationLimit => "NOT CONVERGED: reached max_iterations",
            Ending::Indefinite => {
                "NOT CONVERGED: the operator is indefinite, so choose method = \"minres\""
            }
            Ending::Stagnated => "NOT CONVERGED: the residual stagnated",
            _ => "NOT CONVERGED: the method broke down",
        };
        match &found.history {
            Some(history) => writeln!(
                f,
                "{ending} after {} steps to t = {}, {seconds:.2} s",
                history.steps,
                found.time()
            )?,
            None => writeln!(
                f,
                "{ending} after {} iterations, residual {:.1e}, {seconds:.2} s",
                summary.iterations, summary.residual
            )?,
        }
        writeln!(f, "solver: {}", summary.choices.unwrap_or_default().description)?;
        if summary.null_dimension > 0 {
            let fate = if found.eigenvalues.is_empty() {
                "the solution has none of them"
            } else {
                "they are the first modes"
            };
            writeln!(f, "free constants or rigid motions: {}; {fate}", summary.null_dimension)?;
        }
        for case in &found.cases {
            writeln!(f, "\ncase {}", case.name.escape_debug())?;
            solution(f, case)?;
        }
        if found.cases.is_empty() && found.eigenvalues.is_empty() {
            solution(f, found)?;
        }
        modes(f, found)?;
        rounds(f, &found.rounds)
    }
}
