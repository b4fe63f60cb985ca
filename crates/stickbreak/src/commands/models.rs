use stickbreak::{Error, MODELS};

use crate::terminal::print;

pub fn run() -> Result<(), Error> {
    let describe = |model: &stickbreak::samplers::Model| {
        let keys: String =
            model.prior_keys.iter().map(|(key, meaning)| format!("    prior.{key} = {meaning}\n")).collect();
        format!("{}\n    {}.\n    Assumes: {}.\n{keys}", model.name, model.summary, model.assumes)
    };
    Ok(print(&MODELS.iter().map(describe).collect::<Vec<_>>().join("\n"))?)
}
