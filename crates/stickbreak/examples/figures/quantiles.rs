//! The experiments of Kottas and Krnjajić (2009).

use std::path::Path;

use rand::RngExt;
use serde_json::{Map, json};
use stickbreak::fit::{Prediction, StoredFit, Target, covariate_grid};
use stickbreak::generators::{Generator, Simulator};
use stickbreak::report::Sheet;
use stickbreak::report::plot::{Colour, Figure, Mark, Panel, Point, histogram};
use stickbreak::study::{Choice, Origin};
use stickbreak::tables::Table;
use stickbreak::{MODELS, Unwatched};
use stickbreak_numerics::seeds::Key;
use stickbreak_numerics::special::{normal_cdf, normal_quantile};
use stickbreak_numerics::statistics::{kaplan_meier, order_statistic};

use crate::{Outcome, densities, evenly, save};

fn steps(heights: impl IntoIterator<Item = Point>, mut before: f64) -> Vec<Point> {
    heights.into_iter().flat_map(|(x, height)| [(x, std::mem::replace(&mut before, height)), (x, height)]).collect()
}

pub fn prior() -> Outcome {
    let mut panel = Panel::new("Draws of G from DP(20, N(0, 1))", "x", "G(x)");
    for path in 0..7 {
        let (mut rng, mut left, mut atoms) = (Key::new(1).stream(path as u64), 1.0, Vec::new());
        while left > 1e-6 {
            let after = left * rng.random::<f64>().powf(1.0 / 20.0);
            atoms.push((normal_quantile(rng.random()), left - after));
            left = after;
        }
        atoms.sort_by(|a: &Point, b| a.0.total_cmp(&b.0));
        let cdf = atoms.iter().scan(0.0, |total, &(x, weight)| {
            *total += weight;
            Some((x, *total))
        });
        panel.add(Colour::Series(path % 6), Mark::Thin(steps(cdf, 0.0)));
    }
    panel.add(Colour::Black, Mark::Dashed(evenly(-3.0, 3.0).into_iter().map(|x| (x, normal_cdf(x))).collect()));
    panel.x.range = Some((-3.0, 3.0));
    save("dirichlet-process.svg", Figure::new("", "", "", vec![panel]))
}

/// The first replicate of each cell, with chains that run until they converge.
pub fn error_density() -> Outcome {
    let flags = Map::from_iter([("draws".to_owned(), json!(null))]);
    let plan = Origin::plan(Path::new("configs/error-density.toml"), flags, MODELS)?;
    let mut panels = Vec::new();
    for (index, cell) in plan.layout.cells.iter().enumerate() {
        let replay =
            plan.replay(&Choice { cell: Some(cell.id.clone()), method: Some("uniform-mixture".into()), replicate: 1 })?;
        let folder = Path::new("out/error-density/replays").join(&cell.id);
        replay.fit.ok_or("not a built-in method")?.run(&Unwatched)?.store(&folder, true)?;
        let (fit, mut settings) =
            (StoredFit::open(&folder, MODELS)?, plan.origin.config["grid"]["case"][index].clone());
        settings["n"] = json!(250);
        let (truth, level) = (Generator::read(&settings)?, &fit.levels[0]);
        let xs = evenly(truth.quantile(&[], 0.003), truth.quantile(&[], 0.985));
        let predicted = fit.predict(
            &covariate_grid(&fit, &[], 2, false)?,
            &Prediction { target: Target::Density, points: xs.clone(), ..Prediction::default() },
            &Unwatched,
        )?;
        panels.push(
            Panel::new(format!("{}, p = {}", cell.value("errors"), level.quantile), "error", "density")
                .with(Colour::Grey, Mark::Bars(histogram(&fit.dataset.regression.response, (xs[0], xs[200]), 30)))
                .with(Colour::Series(1), Mark::Dashed(fit.error_density(level, true, &xs)?.ok_or("no prior")?))
                .with(Colour::Series(2), Mark::Line(xs.iter().map(|&x| (x, truth.density(&[], x))).collect()))
                .with(
                    Colour::Series(0),
                    Mark::Line(xs.iter().copied().zip(predicted.numbers("mean")?.iter().copied()).collect()),
                ),
        );
    }
    save(
        "error-density/densities.svg",
        Figure::new("", "", "", panels).with_legend(["posterior predictive", "prior predictive", "truth"]),
    )
}

pub fn small_cell() -> Outcome {
    const LEVELS: [f64; 4] = [0.25, 0.5, 0.75, 0.9];
    let (mut densities, mut survivals, mut cpos, mut percentiles) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let headings =
        ["model", "arm"].map(String::from).into_iter().chain(LEVELS.map(|level| format!("{}%", 100.0 * level)));
    let mut sheet = Sheet::new("", 2, headings.chain(["largest gap from Kaplan-Meier".to_owned()]));
    for model in ["ald", "uniform-mixture", "weibull"] {
        let fit = StoredFit::open(&Path::new("out/small-cell").join(model), MODELS)?;
        let (arms, days) = (covariate_grid(&fit, &["arm"], 2, false)?, evenly(20.0, 2000.0));
        let predict = |target, points: &[f64], each_draw| {
            fit.predict(
                &arms,
                &Prediction {
                    target,
                    points: points.to_vec(),
                    original_scale: true,
                    each_draw,
                    ..Prediction::default()
                },
                &Unwatched,
            )
        };
        let (density, survival, draws) = (
            predict(Target::Density, &days, false)?,
            predict(Target::Survival, &days, false)?,
            predict(Target::Quantile, &LEVELS, true)?,
        );
        let (mut density_panel, mut survival_panel) =
            (Panel::new(model, "days", "density"), Panel::new(model, "days", "survival"));
        let mut panels =
            LEVELS.map(|level| Panel::new(format!("{}th percentile", 100.0 * level), "days", "posterior density"));
        let (times, arm_of, data) =
            (fit.dataset.data.numbers("survival")?, fit.dataset.data.numbers("arm")?, &fit.dataset.regression);
        for (arm, by_level) in draws.numbers("value")?.chunks(draws.rows() / 2).enumerate() {
            let curve = |means: &[f64]| -> Vec<Point> {
                days.iter().copied().zip(means[arm * days.len()..].iter().copied()).collect()
            };
            let members = (0..data.rows()).filter(|&row| arm_of[row] == arm as f64);
            let (empirical, fitted) = (
                kaplan_meier(members.map(|row| (times[row], data.censoring(row).is_none())).collect()),
                curve(survival.numbers("mean")?),
            );
            let gap = |&(day, own): &Point| {
                (own - empirical.iter().take_while(|step| step.0 <= day).last().map_or(1.0, |step| step.1)).abs()
            };
            let mut row = vec![model.to_owned(), ["A", "B"][arm].to_owned()];
            for (values, panel) in by_level.chunks(by_level.len() / LEVELS.len()).zip(&mut panels) {
                let [low, lower, median, upper, high] =
                    [0.001, 0.025, 0.5, 0.975, 0.995].map(|p| order_statistic(values.to_vec(), p));
                row.push(format!("{median:.0} ({lower:.0} to {upper:.0})"));
                panel.add(Colour::Series(arm), Mark::Bars(histogram(values, (low, high.min(3.0 * median)), 35)));
            }
            row.push(format!("{:.2}", fitted.iter().map(gap).fold(0.0, f64::max)));
            sheet.rows.push(row);
            density_panel.add(Colour::Series(arm), Mark::Line(curve(density.numbers("mean")?)));
            // Kaplan-Meier on a coarse grid shows the fit, and does not republish the times.
            let coarse = fitted.iter().step_by(5).map(|&(day, _)| {
                (day, empirical.iter().take_while(|step| step.0 <= day).last().map_or(1.0, |step| step.1))
            });
            survival_panel.add(Colour::Series(arm), Mark::Rings(coarse.collect()));
            survival_panel.add(Colour::Series(arm), Mark::Line(fitted));
        }
        if model == "uniform-mixture" {
            percentiles = panels.into();
        }
        densities.push(density_panel);
        survivals.push(survival_panel);
        for (kind, censored) in [("observed", false), ("censored", true)] {
            let mut own: Vec<f64> = (0..data.rows())
                .filter(|&row| data.censoring(row).is_some() == censored)
                .map(|row| fit.levels[0].log_cpo[row])
                .collect();
            own.sort_by(f64::total_cmp);
            if cpos.len() < 2 {
                cpos.push(Panel::new(kind, "patients, from the worst predicted", "log CPO"));
            }
            cpos[usize::from(censored)]
                .add(Colour::Series(densities.len() - 1), Mark::Dots((1..).map(f64::from).zip(own).collect()));
        }
    }
    sheet.note = "Percentiles of survival in days: the posterior median, and the raw 95% interval.".into();
    std::fs::write("results/small-cell/percentiles.md", sheet.markdown())?;
    for (name, panels) in [("densities", densities), ("survival", survivals), ("percentiles", percentiles)] {
        save(&format!("small-cell/{name}.svg"), Figure::new("", "", "", panels).with_legend(["arm A", "arm B"]))?;
    }
    save("small-cell/cpo.svg", Figure::new("", "", "", cpos).with_legend(["ald", "uniform-mixture", "weibull"]))
}

pub fn doses() -> Outcome {
    let config = Origin::plan(Path::new("configs/doses.toml"), Map::new(), MODELS)?.origin.config;
    let (truth, doses, ys) =
        (Generator::read(&config["data"])?, [0.0, 5.0, 20.0, 50.0, 100.0, 10.0, 40.0, 95.0], evenly(-4.0, 12.0));
    let title = |place: usize| format!("{}dose {}", if place < 5 { "" } else { "new " }, doses[place]);
    let mut panels: Vec<Panel> = (0..doses.len()).map(|place| Panel::new(title(place), "y", "density")).collect();
    for (series, model) in ["dependent-uniform-mixture", "uniform-mixture"].into_iter().enumerate() {
        let fit = StoredFit::open(&Path::new("out/doses-fits").join(model), MODELS)?;
        for (panel, (line, band)) in
            panels.iter_mut().zip(densities(&fit, Table::default().with_numbers("x1", doses), &ys)?)
        {
            panel.marks.extend((series == 0).then_some((Colour::Series(0), Mark::Band(band))));
            panel.add(Colour::Series(series), Mark::Line(line));
        }
    }
    for (panel, dose) in panels.iter_mut().zip(doses) {
        panel.add(Colour::Series(2), Mark::Dashed(ys.iter().map(|&y| (y, truth.density(&[dose], y))).collect()));
    }
    save(
        "doses/densities.svg",
        Figure::new("", "", "", panels).with_legend(["dependent-uniform-mixture", "uniform-mixture", "truth"]),
    )
}
