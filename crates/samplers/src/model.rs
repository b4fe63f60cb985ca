//! What a model tells the rest of the program about itself.

use nalgebra::{DMatrix, DVector};
use serde_json::Value;
use stickbreak_input::{BadInput, suggest};
use stickbreak_numerics::seeds::Rng;
use stickbreak_numerics::special::student_quantile;

use crate::{Chains, Draws, Regression};

/// Starts a warning that must lead a fit's output.
pub const ALARM: &str = "THE DATA CONTRADICT THIS MODEL";

#[derive(Clone, Copy)]
pub struct Model {
    pub name: &'static str,
    pub summary: &'static str,
    /// Each key of `[prior]`, with its meaning.
    pub prior_keys: &'static [(&'static str, &'static str)],
    pub estimand: Estimand,
    /// True for a model of log time: a fit takes the logarithm of its response, unless the formula already does.
    pub of_logarithm: bool,
    /// Raise it whenever the same seed would give other numbers: stored rows then count as stale.
    pub revision: u32,
    pub fitting: Fitting,
}

/// What a model's coefficients describe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Estimand {
    Quantile,
    Mean,
}

#[derive(Clone, Copy)]
pub enum Fitting {
    Direct(fn(&Regression, Question) -> Result<Quotes, BadInput>),
    Bayesian(Bayesian),
}

type MakeLeftOut = for<'a> fn(&'a Regression, f64, &Draws) -> Box<dyn LeftOut + 'a>;
type MakePosterior = for<'a> fn(&'a Regression, f64, &Value) -> Result<Box<dyn Posterior + 'a>, BadInput>;

#[derive(Clone, Copy)]
pub struct Bayesian {
    /// Checks `[prior]` for a number of coefficients, before there are any data.
    pub check_prior: fn(&Value, usize) -> Result<(), BadInput>,
    /// From the data, the quantile level and `[prior]`.
    pub posterior: MakePosterior,
    /// From the quantile level and stored draws alone.
    pub law: fn(f64, &Draws) -> Box<dyn PredictiveLaw>,
    /// For a model whose CPO needs more than its law.
    pub left_out: Option<MakeLeftOut>,
}

/// A row's likelihood given whatever makes the harmonic mean of it stable.
pub trait LeftOut: Sync {
    /// One value for each draw.
    fn log_likelihoods(&self, row: usize, out: &mut [f64]);
}

/// The quantile level to estimate, and the probability that an interval should hold.
#[derive(Clone, Copy, Debug)]
pub struct Question {
    pub quantile: f64,
    pub mass: f64,
}

/// What to report of one coefficient.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quote {
    pub estimate: f64,
    pub se: f64,
    pub lower: f64,
    pub upper: f64,
}

pub struct Quotes {
    /// How the intervals were made.
    pub interval: &'static str,
    pub coefficients: Vec<Quote>,
    /// The band of a fitted value reaches the length of `x' band` to either side of it.
    pub band: DMatrix<f64>,
    /// Reasons why the intervals are only rough.
    pub warnings: Vec<String>,
}

/// A model with its data and its prior, shared by all chains.
pub trait Posterior: Chains + Send {
    /// The scalar variables of a draw, the coefficients first.
    fn variables(&self) -> Vec<String>;

    /// The prior with its defaults filled in. Given back as `[prior]`, it is the same prior.
    fn prior(&self) -> Value;

    /// A variable that only data can give a value, such as `clusters`, is NaN.
    fn draw_prior(&self, rng: &mut Rng, draws: &mut Draws);

    /// Intervals to quote, for a model whose own do not keep their coverage.
    fn adjusted(&self, _mass: f64) -> Option<Quotes> {
        None
    }

    /// What the user should know of how the model meets these data.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The law of y given a row `x` of the design. Each method writes one value for each stored draw.
pub trait PredictiveLaw: Sync {
    fn log_density(&self, x: &[f64], y: f64, out: &mut [f64]);

    /// Of `lower < y <= upper`. Either bound may be infinite.
    fn log_probability(&self, x: &[f64], lower: f64, upper: f64, out: &mut [f64]);

    fn quantile(&self, x: &[f64], level: f64, out: &mut [f64]);
}

impl Model {
    pub fn find(models: &[Self], name: &str) -> Result<Self, BadInput> {
        models.iter().find(|model| model.name == name).copied().ok_or_else(|| {
            let names: Vec<_> = models.iter().map(|model| model.name).collect();
            BadInput::new(format!("unknown model `{name}`")).help(suggest(name, &names))
        })
    }

    pub fn bayesian(&self) -> Option<Bayesian> {
        match self.fitting {
            Fitting::Bayesian(bayesian) => Some(bayesian),
            Fitting::Direct(_) => None,
        }
    }
}

impl Quotes {
    /// Intervals on n - k degrees of freedom, from standard coefficients with covariance `root root'`.
    pub(crate) fn student(
        interval: &'static str,
        data: &Regression,
        beta: &DVector<f64>,
        root: &DMatrix<f64>,
        mass: f64,
    ) -> Self {
        let t = student_quantile(0.5 + 0.5 * mass, (data.rows() - data.width()) as f64);
        let (estimates, root) = (data.standard.user_coefficients(beta), &data.standard.to_user * root);
        let coefficients = estimates.iter().zip(root.row_iter()).map(|(&estimate, row)| {
            let se = row.norm();
            Quote { estimate, se, lower: estimate - t * se, upper: estimate + t * se }
        });
        Self { interval, coefficients: coefficients.collect(), band: root * t, warnings: Vec::new() }
    }
}
