//! The same seed gives the same draws on every x86-64 machine with AVX2 and the same C library.
//!
//! `just same-bits` runs this at each vector width.

use serde_json::json;
use stickbreak::{MODELS, Unwatched};
use stickbreak_numerics::seeds::Key;

use crate::support::{changed, plan_in_memory, simulated};

/// Each model's revision, and the hash of its draws. A change of the hash needs a new revision.
const RECORDED: &str = include_str!("../recorded/hashes.txt");

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn draws_have_their_recorded_hashes() {
    let data =
        changed(simulated(json!({ "n": 300, "coefficients": [1, 2, -1], "censoring": 0.1 })), "y", |_, y| y + 20.0);
    let line = |model: &stickbreak::samplers::Model| {
        let varying = (model.covariates == stickbreak::samplers::Covariates::Varying).then_some("x1");
        let event = (model.name != "ols").then_some("event");
        let config = json!({ "formula": "y ~ x1 + x2", "model": model.name, "event": event, "varying": varying, "chains": 2, "warmup": 50, "draws": 50 });
        let plan = plan_in_memory(config, data.clone()).unwrap();
        let level = &plan.run(&Unwatched).unwrap().fitted.levels[0];
        let draws =
            level.draws.iter().flat_map(|draws| draws.iter()).flat_map(|draw| draw.scalars.iter().chain(draw.latent));
        let quoted = level.estimates.iter().map(|own| &own.quote.lower).filter(|lower| !lower.is_nan());
        let bytes: Vec<u8> = draws.chain(quoted).flat_map(|value| value.to_le_bytes()).collect();
        format!("{} {} {}\n", model.name, model.revision, Key::new(0).with(bytes).id())
    };
    let found: String = MODELS.iter().map(line).collect();
    assert!(found == RECORDED, "the hashes are now:\n{found}");
}
