//! What a model tells the rest of the program about itself.

use serde_json::Value;
use stickbreak_input::{BadInput, suggest};
use stickbreak_numerics::seeds::Rng;

use crate::{Batch, Chains, Draws, LeftOut, Regression, TermKind};
use crate::{Question, Quote, Quotes};

/// Starts a warning that must lead a fit's output.
pub const ALARM: &str = "THE DATA CONTRADICT THIS MODEL";

/// An entry of the registry: all that the rest of the program knows of a model.
#[derive(Clone, Copy)]
pub struct Model {
    /// As `model` names it in a config.
    pub name: &'static str,
    /// One line, for `stickbreak models`.
    pub summary: &'static str,
    /// What must hold for its results to be right.
    pub assumes: &'static str,
    /// Each key of `[prior]`, with its meaning.
    pub prior_keys: &'static [(&'static str, &'static str)],
    /// Decides what a study may score it against.
    pub estimand: Estimand,
    /// Decides which terms and missing values it takes.
    pub covariates: Covariates,
    /// True for a model of log time: a fit takes the logarithm of its response, unless the formula already does.
    pub of_logarithm: bool,
    /// Raise it whenever the same seed would give other numbers: stored rows then count as stale.
    pub revision: u32,
    /// The functions that fit it.
    pub fitting: Fitting,
}

/// What a model's coefficients describe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Estimand {
    /// The quantile at the fitted level. Each level has a posterior of its own.
    Quantile,
    /// The mean.
    Mean,
    /// The quantile at every level, from one posterior.
    EveryQuantile,
    /// The slopes move the whole law of y, and the intercept is neither a quantile nor a mean.
    Shift,
    /// One posterior gives the law of y given x. Any coefficients are only a part of it.
    Law,
}

/// How the covariates enter a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Covariates {
    /// Through x'beta alone.
    Linear,
    /// Linearly, and the error law changes with the one that `varying` names.
    Varying,
    /// Terms such as `s(x)` are smooth functions.
    Smooth,
    /// They are modelled with the response, so a missing one is imputed in a fit and integrated out of a prediction.
    Joint,
}

/// Whether a model is computed or sampled.
#[derive(Clone, Copy)]
pub enum Fitting {
    /// A function from the data to the estimates.
    Direct(fn(&Regression, Question) -> Result<Quotes, BadInput>),
    /// Chains, which the runner extends and summarises.
    Bayesian(Bayesian),
}

type MakeLeftOut = for<'a> fn(&'a Regression, f64, &Batch) -> Option<Box<dyn LeftOut + Send + 'a>>;
type MakePosterior = for<'a> fn(&'a Regression, &[f64], &Value) -> Result<Box<dyn Posterior + 'a>, BadInput>;

/// How a sampled model makes its posterior and its predictions.
#[derive(Clone, Copy)]
pub struct Bayesian {
    /// Checks `[prior]` for a number of coefficients, before there are any data.
    pub check_prior: fn(&Value, usize) -> Result<(), BadInput>,
    /// From the data, the quantile levels that it serves, and `[prior]`.
    pub posterior: MakePosterior,
    /// From the fitted data, the first quantile level and stored draws.
    pub law: fn(&Regression, f64, &Draws) -> Box<dyn PredictiveLaw>,
    /// Nothing, unless its CPO needs more than its law.
    pub left_out: MakeLeftOut,
}

/// A variable's posterior mean, with its Monte Carlo error and effective sample size. Both are zero for a constant.
#[derive(Clone, Copy)]
pub struct Averaged {
    /// Over all the chains.
    pub mean: f64,
    /// The standard error of `mean`.
    pub mcse: f64,
    /// The bulk ESS.
    pub ess: f64,
}

/// A model with its data and its prior, shared by all chains.
pub trait Posterior: Chains + Send {
    /// The scalar variables of a draw, any coefficients first.
    fn variables(&self) -> Vec<String>;

    /// The prior with its defaults filled in. Given back as `[prior]`, it is the same prior.
    fn prior(&self) -> Value;

    /// A variable that only data can give a value, such as `clusters`, is NaN.
    fn draw_prior(&self, rng: &mut Rng, draws: &mut Draws);

    /// Intervals to quote, for a model whose own do not keep their coverage.
    fn adjusted(&self, _mass: f64) -> Option<Quotes> {
        None
    }

    /// Numbers that follow from the variables' posterior means, which `mean` gives by name.
    fn findings(&self, _mean: &dyn Fn(&str) -> Averaged, _rng: &mut Rng) -> Vec<(&'static str, Quote)> {
        Vec::new()
    }

    /// What the user should know of how the model meets these data.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The law of y given `x`, a row as [`Regression::row`] gives it. Each method writes one value for each stored draw.
pub trait PredictiveLaw: Sync {
    /// The logarithm of the density at `y`.
    fn log_density(&self, x: &[f64], y: f64, out: &mut [f64]);

    /// Of `lower < y <= upper`. Either bound may be infinite.
    fn log_probability(&self, x: &[f64], lower: f64, upper: f64, out: &mut [f64]);

    /// The y below which the probability is `level`.
    fn quantile(&self, x: &[f64], level: f64, out: &mut [f64]);

    /// False for a law that does not give its mean.
    fn mean(&self, _x: &[f64], _out: &mut [f64]) -> bool {
        false
    }

    /// The part of the fit that is due to the covariates that are not NaN, less its mean over the data. False for a model that is not additive.
    fn component(&self, _x: &[f64], _out: &mut [f64]) -> bool {
        false
    }

    /// False for a model that takes the covariates as fixed.
    fn log_covariate_density(&self, _x: &[f64], _out: &mut [f64]) -> bool {
        false
    }

    /// Replaces `x` by covariates from the first draw, in a model that has a law for them.
    fn draw_covariates(&self, _x: &mut [f64], _rng: &mut Rng) {}

    /// A law that answers for this `x` alone, where that is faster for many questions.
    fn given(&self, _x: &[f64]) -> Option<Box<dyn PredictiveLaw>> {
        None
    }
}

impl Model {
    /// By name, with a suggestion if there is none.
    pub fn find(models: &[Self], name: &str) -> Result<Self, BadInput> {
        models.iter().find(|model| model.name == name).copied().ok_or_else(|| {
            let names: Vec<_> = models.iter().map(|model| model.name).collect();
            BadInput::new(format!("unknown model `{name}`")).help(suggest(name, &names))
        })
    }

    /// True where one posterior serves every quantile level.
    pub fn shares_posterior(&self) -> bool {
        !matches!(self.estimand, Estimand::Quantile | Estimand::Mean)
    }

    /// True where the fitted value is x'beta.
    pub fn fits_lines(&self) -> bool {
        !self.shares_posterior() && self.covariates != Covariates::Smooth
    }

    /// Refuses the kinds of term that the model would not treat as the user means them.
    pub fn check(&self, data: &Regression) -> Result<(), BadInput> {
        let find = |kind| data.terms.iter().find(|term| term.kind == kind).map(|term| &data.names[term.columns.start]);
        match (self.covariates, find(TermKind::Smooth), find(TermKind::Derived)) {
            (Covariates::Smooth, ..) => Ok(()),
            (_, Some(name), _) => Err(BadInput::new(format!("`{}` cannot fit the smooth term `{name}`", self.name))
                .help("use the model `additive-gp`, or a spline such as ns(x, df = 4)")),
            (Covariates::Joint, _, Some(name)) => {
                Err(BadInput::new(format!("`{}` cannot take the term `{name}`", self.name))
                    .help("list each covariate once: the model finds curves and interactions itself"))
            }
            _ => Ok(()),
        }
    }

    /// Nothing for a model without a posterior.
    pub fn bayesian(&self) -> Option<Bayesian> {
        match self.fitting {
            Fitting::Bayesian(bayesian) => Some(bayesian),
            Fitting::Direct(_) => None,
        }
    }
}
