//! The experiments of Quintana (2010).

use std::path::Path;

use stickbreak::MODELS;
use stickbreak::fit::StoredFit;
use stickbreak::report::Sheet;
use stickbreak::report::plot::{Colour, Figure, Mark, Panel, histogram};
use stickbreak::tables::Table;
use stickbreak_numerics::statistics::order_statistic;

use crate::{Outcome, densities, evenly, save};

const NAMES: [&str; 2] = ["skewed-dp-conditional", "skewed-dp-dependent"];

fn open(folder: &str, name: &str) -> Outcome<StoredFit> {
    Ok(StoredFit::open(&Path::new(folder).join(name), MODELS)?)
}

fn posteriors(fits: &[StoredFit]) -> Figure {
    let shown = fits[1].levels[0].variables.iter().take(fits[1].dataset.regression.width() + 2);
    let panel = |(index, name): (usize, &String)| {
        let draws: Vec<Vec<f64>> =
            fits.iter().flat_map(|fit| &fit.levels[0].draws).map(|draws| draws.variable(index).collect()).collect();
        let range = (order_statistic(draws.concat(), 0.001), order_statistic(draws.concat(), 0.999));
        let add = |panel: Panel, (series, draws): (usize, &Vec<f64>)| {
            panel.with(Colour::Series(series), Mark::Bars(histogram(draws, range, 45)))
        };
        draws.iter().enumerate().fold(Panel::new(name, "value", "density"), add)
    };
    Figure::new("", "", "", shown.enumerate().map(panel).collect()).with_legend(NAMES)
}

fn predictive(fit: &StoredFit, title: String, rows: Table, ys: &[f64]) -> Outcome<Panel> {
    let panel = Panel::new(title, &fit.dataset.response.label, "density");
    let curves = densities(fit, rows, ys)?.into_iter().enumerate();
    Ok(curves.fold(panel, |panel, (series, (line, _))| panel.with(Colour::Series(series), Mark::Line(line))))
}

pub fn athletes() -> Outcome {
    const FERRITIN: [f64; 3] = [20.0, 80.0, 200.0];
    let fits = NAMES.map(|name| open("out/athletes", &format!("{name}-1"))).into_iter().collect::<Outcome<Vec<_>>>()?;
    save("athletes/posteriors.svg", posteriors(&fits))?;
    let mut panels = Vec::new();
    for (fit, (sex, red_cells)) in fits.iter().flat_map(|fit| [("female", 4.4), ("male", 5.0)].map(|row| (fit, row))) {
        let rows = Table::default()
            .with_texts("sex", [sex; 3])
            .with_numbers("RCC", [red_cells; 3])
            .with_numbers("WCC", [7.0; 3]);
        let title = format!("{}, {sex}", fit.config.method.model.name);
        panels.push(predictive(fit, title, rows.with_numbers("Fe", FERRITIN), &evenly(14.0, 36.0))?);
    }
    save(
        "athletes/densities.svg",
        Figure::new("", "", "", panels).with_legend(FERRITIN.map(|own| format!("ferritin {own}"))),
    )?;

    let variables =
        ["beta[Intercept]", "beta[sexmale]", "sigma2", "theta", "theta_below_half", "symmetric_probability"];
    let mut sheet =
        Sheet::new("", 2, [&["model", "seed"][..], &variables, &["sd of sigma2", "LPML", "converged"]].concat());
    for (name, seed) in
        ["skewed-dp", NAMES[0], NAMES[1]].into_iter().flat_map(|name| (1..=5).map(move |seed| (name, seed)))
    {
        let fit = open("out/athletes", &format!("{name}-{seed}"))?;
        let (places, column) = (&fit.levels[0].variables, |name| fit.summary.numbers(name));
        let (means, errors, sds) = (column("mean")?, column("mcse_mean")?, column("sd")?);
        let rows: Vec<usize> = variables.iter().filter_map(|name| places.iter().position(|own| own == name)).collect();
        let cells = rows.iter().map(|&row| format!("{:.3} ({:.3})", means[row], errors[row]));
        let last = [
            format!("{:.2}", sds[rows[2]]),
            format!("{:.1}", fit.levels[0].log_cpo.iter().sum::<f64>()),
            fit.run.converged.to_string(),
        ];
        sheet.rows.push([name.to_owned(), seed.to_string()].into_iter().chain(cells).chain(last).collect());
    }
    sheet.note = "Posterior means, with their Monte Carlo standard errors.".into();
    Ok(std::fs::write("results/athletes/seeds.md", sheet.markdown())?)
}

pub fn stock() -> Outcome {
    const INDEX: [f64; 5] = [-1.0, -0.5, 0.0, 0.5, 1.0];
    let fits = NAMES.map(|name| open("out/stock", name)).into_iter().collect::<Outcome<Vec<_>>>()?;
    save("stock/posteriors.svg", posteriors(&fits))?;
    let panel = |fit: &StoredFit| {
        predictive(
            fit,
            fit.config.method.model.name.into(),
            Table::default().with_numbers("IPSA", INDEX),
            &evenly(-2.0, 2.0),
        )
    };
    let panels = fits.iter().map(panel).collect::<Outcome<_>>()?;
    save("stock/densities.svg", Figure::new("", "", "", panels).with_legend(INDEX.map(|own| format!("IPSA {own}"))))
}
