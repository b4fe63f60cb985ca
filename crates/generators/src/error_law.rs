//! Laws of the error, before it is shifted.

use std::f64::consts::{FRAC_2_PI, TAU};

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal, StudentT};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stickbreak_input::{BadInput, Finite, Positive, Probability, parse};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::{invert, normal_cdf, normal_density, student_cdf, student_density};

use crate::{as_table, one};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "family", rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum ErrorLaw {
    /// The error law of the model `ald`.
    #[serde(alias = "ald")]
    AsymmetricLaplace {
        #[serde(default = "one")]
        sigma: Positive,
        p: Probability,
    },
    Laplace {
        #[serde(default = "one")]
        scale: Positive,
    },
    Normal {
        #[serde(default = "one")]
        sd: Positive,
    },
    NormalMixture {
        weights: Vec<Positive>,
        means: Vec<Finite>,
        sds: Vec<Positive>,
    },
    #[serde(alias = "t")]
    StudentT {
        #[serde(default = "three")]
        df: Positive,
    },
    /// Azzalini's: the density is 2 phi(e) Phi(shape e).
    SkewNormal {
        #[serde(default = "four")]
        shape: Finite,
    },
    /// Half a t on each side of its mode, which is its p-th quantile.
    TwoPiece {
        p: Probability,
        #[serde(default = "one")]
        below: Positive,
        #[serde(default = "one")]
        above: Positive,
        #[serde(default = "three")]
        df: Positive,
    },
    #[serde(alias = "lognormal")]
    LogNormal {
        #[serde(default = "one")]
        sdlog: Positive,
    },
}

fn three() -> Positive {
    Positive(3.0)
}

fn four() -> Finite {
    Finite(4.0)
}

impl ErrorLaw {
    /// Reads a family's name or a table, and gives the law with its label.
    pub fn read(value: &Value, quantile: Probability) -> Result<(Self, String), BadInput> {
        let Value::Object(mut table) = as_table(value) else {
            return Err(BadInput::new("expected a family's name, or a table with `family`")
                .help("to try several error laws, list them under [grid]"));
        };
        let name: Option<String> = parse(&table.shift_remove("name").unwrap_or_default())?;
        let family = table.get("family").and_then(Value::as_str).unwrap_or_default().to_owned();
        let mut parameters: Vec<_> =
            table.iter().filter(|(key, _)| *key != "family").map(|(key, value)| format!("{key}={value}")).collect();
        parameters.sort();
        if ["ald", "asymmetric-laplace", "two-piece"].contains(&family.as_str()) {
            table.entry("p").or_insert(quantile.0.into());
        }
        let law: Self = parse(&Value::Object(table))?;
        law.check()?;
        let unnamed = if parameters.is_empty() { family } else { format!("{family}({})", parameters.join(", ")) };
        Ok((law, name.unwrap_or(unnamed)))
    }

    fn check(&self) -> Result<(), BadInput> {
        let fault = match self {
            Self::NormalMixture { weights, means, sds } if weights.len() != means.len() || sds.len() != means.len() => {
                "`weights`, `means` and `sds` must have the same length"
            }
            Self::NormalMixture { weights, .. } if (weights.iter().map(|w| w.0).sum::<f64>() - 1.0).abs() > 1e-9 => {
                "`weights` must add up to 1"
            }
            Self::StudentT { df } | Self::TwoPiece { df, .. } if !(0.5..=1000.0).contains(&df.0) => {
                "`df` must be from 0.5 to 1000"
            }
            Self::SkewNormal { shape } if shape.0.abs() > 1000.0 => "`shape` must be from -1000 to 1000",
            Self::LogNormal { sdlog } if sdlog.0 > 5.0 => "`sdlog` must be at most 5",
            _ => return Ok(()),
        };
        Err(BadInput::new(fault))
    }

    pub fn draw(&self, rng: &mut Rng) -> f64 {
        let normal = |rng: &mut Rng| rng.sample::<f64, _>(StandardNormal);
        let exponential = |rng: &mut Rng| rng.sample::<f64, _>(Exp1);
        match self {
            Self::AsymmetricLaplace { sigma, p } => sigma.0 * (exponential(rng) / p.0 - exponential(rng) / (1.0 - p.0)),
            Self::Laplace { scale } => scale.0 * (exponential(rng) - exponential(rng)),
            Self::Normal { sd } => sd.0 * normal(rng),
            Self::NormalMixture { weights, means, sds } => {
                let mut left: f64 = rng.random();
                let chosen = weights.iter().position(|weight| {
                    left -= weight.0;
                    left < 0.0
                });
                let chosen = chosen.unwrap_or(weights.len() - 1);
                means[chosen].0 + sds[chosen].0 * normal(rng)
            }
            Self::StudentT { df } => rng.sample(StudentT::new(df.0).expect("df is positive")),
            Self::TwoPiece { p, below, above, df } => {
                Self::StudentT { df: *df }.draw(rng).abs() * if rng.random_bool(p.0) { -below.0 } else { above.0 }
            }
            Self::SkewNormal { shape } => (shape.0 * normal(rng).abs() + normal(rng)) / shape.0.hypot(1.0),
            Self::LogNormal { sdlog } => (sdlog.0 * normal(rng)).exp(),
        }
    }

    /// The density and the cdf.
    pub fn at(&self, e: f64) -> (f64, f64) {
        let laplace = |sigma: f64, p: f64| {
            let decay = (-e / sigma * (p - f64::from(e < 0.0))).exp();
            (p * (1.0 - p) / sigma * decay, if e < 0.0 { p * decay } else { 1.0 - (1.0 - p) * decay })
        };
        let normal = |z: f64, stretch: f64| (normal_density(z) / stretch, normal_cdf(z));
        match self {
            Self::AsymmetricLaplace { sigma, p } => laplace(sigma.0, p.0),
            Self::Laplace { scale } => laplace(0.5 * scale.0, 0.5),
            Self::Normal { sd } => normal(e / sd.0, sd.0),
            Self::NormalMixture { weights, means, sds } => {
                weights.iter().zip(means).zip(sds).fold((0.0, 0.0), |total, ((weight, mean), sd)| {
                    let (density, cdf) = normal((e - mean.0) / sd.0, sd.0);
                    (total.0 + weight.0 * density, total.1 + weight.0 * cdf)
                })
            }
            Self::StudentT { df } => (student_density(e, df.0), student_cdf(e, df.0)),
            Self::SkewNormal { shape } => {
                (2.0 * normal_density(e) * normal_cdf(shape.0 * e), normal_cdf(e) - 2.0 * owens_t(e, shape.0))
            }
            Self::TwoPiece { p, below, above, df } => {
                let (mass, scale) = if e < 0.0 { (p.0, below.0) } else { (1.0 - p.0, above.0) };
                let beyond = 2.0 * mass * student_cdf(-e.abs() / scale, df.0);
                (
                    2.0 * mass * student_density(e / scale, df.0) / scale,
                    if e < 0.0 {
                        beyond
                    } else if e == 0.0 {
                        p.0
                    } else {
                        1.0 - beyond
                    },
                )
            }
            Self::LogNormal { .. } if e <= 0.0 => (0.0, 0.0),
            Self::LogNormal { sdlog } => normal(e.ln() / sdlog.0, sdlog.0 * e),
        }
    }

    pub fn quantile(&self, level: f64) -> f64 {
        let quantile = invert(|e| self.at(e).1, level);
        // Beside zero the cdf is flat to the last bit, and a true value of zero should print as zero.
        if self.at(0.0).1 == level { 0.0 } else { quantile }
    }

    pub fn mean(&self) -> Option<f64> {
        Some(match self {
            Self::AsymmetricLaplace { sigma, p } => sigma.0 / p.0 - sigma.0 / (1.0 - p.0),
            Self::StudentT { df } | Self::TwoPiece { df, .. } if df.0 <= 1.0 => return None,
            Self::TwoPiece { p, below, above, df } => {
                2.0 * df.0 / (df.0 - 1.0) * student_density(0.0, df.0) * ((1.0 - p.0) * above.0 - p.0 * below.0)
            }
            Self::Laplace { .. } | Self::Normal { .. } | Self::StudentT { .. } => 0.0,
            Self::NormalMixture { weights, means, .. } => weights.iter().zip(means).map(|(w, m)| w.0 * m.0).sum(),
            Self::SkewNormal { shape } => FRAC_2_PI.sqrt() * shape.0 / shape.0.hypot(1.0),
            Self::LogNormal { sdlog } => (0.5 * sdlog.0 * sdlog.0).exp(),
        })
    }
}

/// By Simpson's rule, after putting x = sinh(t) to keep the integrand smooth at a large `a`.
fn owens_t(h: f64, a: f64) -> f64 {
    const PANELS: u32 = 512;
    let width = a.asinh() / f64::from(PANELS);
    let integrand = |t: f64| (-0.5 * (h * t.cosh()).powi(2)).exp() / t.cosh();
    let panel = |start: f64| integrand(start) + 4.0 * integrand(start + 0.5 * width) + integrand(start + width);
    (0..PANELS).map(|index| panel(f64::from(index) * width)).sum::<f64>() * width / (6.0 * TAU)
}
