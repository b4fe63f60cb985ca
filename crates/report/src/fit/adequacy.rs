//! Whether the model fits: the share of responses below each fitted quantile, the error law, and CPO.

use stickbreak_numerics::seeds::scatter;
use stickbreak_numerics::special::normal_quantile;
use stickbreak_numerics::statistics::{evenly, kaplan_meier, sorted_quantile};
use stickbreak_runner::Error;
use stickbreak_runner::fit::{Prediction, StoredFit, StoredLevel};
use stickbreak_samplers::{Covariates, PredictiveLaw, Regression};

use super::{MOST_DOTS, is_quantile, shown_curves, spread_out};
use crate::plot::{Colour, Figure, Mark, Panel, dodge, histogram};

const MOST_ROWS: usize = 20_000;
const GROUPS: usize = 5;
/// Below the usual 1.63 for 1%, since a fitted law lies closer to its data than the true one does.
const KOLMOGOROV_LIMIT: f64 = 1.4;
/// A sound model fails the check of its shares about this often.
const FALSE_ALARMS: f64 = 0.01;

pub struct Checks<'a> {
    fit: &'a StoredFit,
    rows: Vec<usize>,
    levels: Vec<LevelCheck<'a>>,
}

struct LevelCheck<'a> {
    level: &'a StoredLevel,
    quantile: f64,
    residuals: Vec<f64>,
    /// The share below the fit and the number of rows: over all, then by fifths of the fitted values.
    shares: Vec<(f64, usize)>,
    /// Kolmogorov's distance of the predictive probabilities from uniform, with the number of rows behind it.
    distance: Option<(f64, usize)>,
}

/// Of the rows' predictive probabilities from uniform, with the number of events. They are of lesser values if `sign` is positive.
fn kolmogorov_distance(
    data: &Regression,
    (law, draws): (&dyn PredictiveLaw, usize),
    rows: impl Iterator<Item = (usize, bool)>,
    sign: f64,
) -> (f64, usize) {
    let (mut values, step) = (vec![0.0; draws], data.rounding_step().unwrap_or(0.0));
    let transform = |(row, is_event): (usize, bool)| {
        // Rounded responses would fail any smooth law, so each is spread over its interval.
        let y = data.response[row] + if is_event { step * (scatter(row) - 0.5) } else { 0.0 };
        let (lower, upper) = if sign > 0.0 { (f64::NEG_INFINITY, y) } else { (y, f64::INFINITY) };
        law.log_probability(&data.row(row), lower, upper, &mut values);
        (values.iter().map(|value| value.exp()).sum::<f64>() / draws as f64, is_event)
    };
    let transformed: Vec<_> = rows.map(transform).collect();
    let events = transformed.iter().filter(|(_, event)| *event).count();
    // Under censoring the last steps rest on very few rows.
    let steps = kaplan_meier(transformed);
    let reliable = if data.censored.is_empty() { steps.len() } else { steps.len() * 4 / 5 };
    (steps[..reliable].iter().map(|(at, beyond)| (1.0 - beyond - at).abs()).fold(0.0, f64::max), events)
}

impl<'a> Checks<'a> {
    pub fn new(fit: &'a StoredFit) -> Result<Self, Error> {
        let (data, rows) = (
            &fit.dataset.regression,
            spread_out(
                fit.dataset.rows.len(),
                if fit.config.method.model.fits_lines() { MOST_ROWS } else { MOST_ROWS / 10 },
            ),
        );
        let sample = fit.dataset.data.take(&rows);
        // Kaplan-Meier handles one side of censoring. On the other, a row's bound stands for it.
        let count = |open: fn(f64, f64) -> bool| data.censored.iter().filter(|row| open(row.lower, row.upper)).count();
        let sign =
            if count(|lower, _| lower.is_infinite()) > count(|_, upper| upper.is_infinite()) { -1.0 } else { 1.0 };
        let is_event = |at: usize| {
            data.censoring(rows[at]).is_none_or(|row| (if sign > 0.0 { row.upper } else { row.lower }).is_finite())
        };
        let mut levels = Vec::new();
        for (level, quantile) in shown_curves(fit) {
            let fitted = fit.fitted_values(level, quantile, &sample)?;
            let fitted: Vec<f64> = fitted.into_iter().cycle().take(rows.len()).collect();
            if fitted.iter().any(|value| value.is_nan()) {
                continue;
            }
            let residuals: Vec<f64> =
                rows.iter().zip(&fitted).map(|(&row, fitted)| data.response[row] - fitted).collect();
            let share = |members: &[usize]| {
                let steps = kaplan_meier(members.iter().map(|&at| (sign * residuals[at], is_event(at))).collect());
                let beyond = steps.iter().take_while(|step| step.0 <= 0.0).last().map_or(1.0, |step| step.1);
                (if sign > 0.0 { 1.0 - beyond } else { beyond }, members.iter().filter(|&&at| is_event(at)).count())
            };
            let mut order: Vec<usize> = (0..rows.len()).collect();
            // Rows with one fitted value are shuffled, so that the file's order does not make the groups.
            order.sort_by(|&a, &b| fitted[a].total_cmp(&fitted[b]).then(scatter(a).total_cmp(&scatter(b))));
            let groups =
                order.chunks(rows.len().div_ceil(GROUPS)).filter(|_| rows.len() >= 10 * GROUPS && data.width() > 1);
            let shares = [&order[..]].into_iter().chain(groups).map(share).collect();

            let law = fit.law(level, &Prediction { draws: Some(50), ..Prediction::default() })?;
            let distance = law.filter(|_| quantile == level.quantile).map(|(law, draws)| {
                let checked = spread_out(rows.len(), 2000).into_iter().map(|at| (rows[at], is_event(at)));
                kolmogorov_distance(data, (&*law, draws), checked, sign)
            });
            levels.push(LevelCheck { level, quantile, residuals, shares, distance });
        }
        Ok(Self { fit, rows, levels })
    }

    pub fn sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        let z = normal_quantile(1.0 - 0.5 * FALSE_ALARMS / ((GROUPS + 1) * self.levels.len().max(1)) as f64);
        if is_quantile(self.fit) && !self.levels.is_empty() {
            let overall: Vec<String> = self
                .levels
                .iter()
                .map(|check| {
                    format!("{:.0}% lie below the fitted {} quantile", 100.0 * check.shares[0].0, check.quantile)
                })
                .collect();
            let is_off = |check: &LevelCheck| {
                let p = check.quantile;
                check.shares.iter().any(|&(share, rows)| {
                    (share - p).abs() > z * (p * (1.0 - p) / rows as f64).sqrt() + 1.0 / rows as f64
                })
            };
            let finding = match self.levels.iter().any(is_off) {
                true => {
                    "Over part of the data the share is further off than chance allows: the model may lack a term, or many responses are tied."
                }
                false => "That is as it should be, over the whole range of the fit.",
            };
            sentences.push(format!("Of the responses, {}. {finding}", overall.join(", and ")));
        }
        let distances: Vec<_> = self.levels.iter().filter_map(|check| check.distance).collect();
        if !distances.is_empty() {
            sentences.push(match distances.iter().any(|&(distance, rows)| distance * (rows as f64).sqrt() > KOLMOGOROV_LIMIT) {
                true if self.fit.config.method.model.covariates == Covariates::Smooth => "The model's error law does NOT fit the residuals: do not rely on its densities or other quantiles.".into(),
                true => "The model's error law does NOT fit the residuals: do not rely on its densities, other quantiles or raw intervals.".into(),
                false => "The residuals do not contradict the shape of the model's error law.".into(),
            });
        }
        sentences
    }

    pub fn figures(&self) -> Result<Vec<Figure>, Error> {
        let (mut errors, mut cpo) = (Vec::new(), Vec::new());
        for check in self.levels.iter().filter(|check| check.quantile == check.level.quantile) {
            errors.extend(self.fit.config.method.model.fits_lines().then(|| self.error_panel(check)).transpose()?);
            cpo.extend(check.level.draws.as_ref().map(|_| self.cpo_panel(check.level)));
        }
        let censored = self.fit.run.rows_censored > 0;
        let note =
            if censored { " The bars leave out censored rows, so they lean away from the censored side." } else { "" };
        let mut errors = Figure::new(
            "errors",
            "The error density",
            format!("The residuals, and the model's predictive density of them.{note}"),
            errors,
        );
        let mut cpo = Figure::new(
            "cpo",
            "Each row, predicted from the others",
            "A row far below the rest is an outlier under this model. A censored row's CPO is a probability, not a density.",
            cpo,
        );
        if !cpo.panels.is_empty() {
            errors = errors.with_legend(["posterior predictive", "prior predictive"]);
        }
        if censored {
            cpo = cpo.with_legend(["observed", "censored"]);
        }
        Ok(vec![self.share_figure(), errors, cpo])
    }

    fn title(&self, level: &StoredLevel) -> String {
        if self.fit.levels.len() > 1 { format!("quantile {}", level.quantile) } else { String::new() }
    }

    fn share_figure(&self) -> Figure {
        let mut panel = Panel::new("", "rows, by fifths of their fitted value", "share below the fit");
        for (series, check) in self.levels.iter().enumerate() {
            panel.x.names = ["all", "lowest", "2nd", "3rd", "4th", "highest"]
                .iter()
                .take(check.shares.len())
                .map(|name| (*name).to_owned())
                .collect();
            let p = check.quantile;
            let whisker = |(place, &(share, rows)): (usize, &(f64, usize))| {
                let reach = 2.0 * (p * (1.0 - p) / rows as f64).sqrt();
                [share, share - reach, share + reach]
                    .map(|y| (dodge(place, series, self.levels.len()), y.clamp(0.0, 1.0)))
            };
            panel.add(Colour::Series(series), Mark::Horizontal(p));
            panel.add(Colour::Series(series), Mark::Whiskers(check.shares.iter().enumerate().map(whisker).collect()));
        }
        let panels = if is_quantile(self.fit) && !self.levels.is_empty() { vec![panel] } else { Vec::new() };
        Figure::new(
            "shares",
            "The share of responses below each fitted quantile",
            "Bars reach two binomial standard errors, and should cross the dashed line.",
            panels,
        )
        .with_legend(self.levels.iter().map(|check| format!("quantile {}", check.quantile)))
    }

    fn error_panel(&self, check: &LevelCheck) -> Result<Panel, Error> {
        let data = &self.fit.dataset.regression;
        let mut residuals: Vec<f64> = (0..self.rows.len())
            .filter(|&at| data.censoring(self.rows[at]).is_none_or(|row| row.is_interval()))
            .map(|at| check.residuals[at])
            .collect();
        residuals.sort_by(f64::total_cmp);
        let mut panel = Panel::new(self.title(check.level), "residual", "density");
        if residuals.first() == residuals.last() {
            return Ok(panel);
        }
        let (low, high) = (sorted_quantile(&residuals, 0.005), sorted_quantile(&residuals, 0.995));
        let (low, high) = (low - 0.1 * (high - low), high + 0.1 * (high - low));
        panel.add(
            Colour::Grey,
            Mark::Bars(histogram(
                &residuals,
                (low, high),
                (2.0 * (residuals.len() as f64).sqrt()).clamp(5.0, 60.0) as usize,
            )),
        );
        for (series, from_prior) in [(1, true), (0, false)] {
            let Some(curve) = self.fit.error_density(check.level, from_prior, &evenly((low, high), 151))? else {
                continue;
            };
            panel.add(Colour::Series(series), if from_prior { Mark::Dashed(curve) } else { Mark::Line(curve) });
        }
        Ok(panel)
    }

    fn cpo_panel(&self, level: &StoredLevel) -> Panel {
        let dataset = &self.fit.dataset;
        // The worst rows are what one looks for, so thinning keeps them.
        let mut order: Vec<usize> = (0..level.log_cpo.len()).collect();
        let worst = order.len().min(50);
        order.select_nth_unstable_by(worst - 1, |&a, &b| level.log_cpo[a].total_cmp(&level.log_cpo[b]));
        let shown: std::collections::BTreeSet<usize> =
            order[..worst].iter().copied().chain(spread_out(order.len(), MOST_DOTS)).collect();
        let (censored, exact): (Vec<usize>, Vec<usize>) =
            shown.into_iter().partition(|&row| dataset.regression.censoring(row).is_some());
        let points =
            |rows: Vec<usize>| rows.into_iter().map(|row| (dataset.rows[row] as f64, level.log_cpo[row])).collect();
        Panel::new(self.title(level), "row", "log CPO")
            .with(Colour::Series(0), Mark::Dots(points(exact)))
            .with(Colour::Series(1), Mark::Rings(points(censored)))
    }
}
