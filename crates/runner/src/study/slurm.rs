//! A Slurm job array over a study's incomplete shards, and the job that summarises them.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use stickbreak_input::BadInput;
use stickbreak_tables::write_atomically;

use super::{Plan, Shard};
use crate::method::within;
use crate::{Error, folder};

/// Slurm's default limit on an array's indices.
const MOST_SHARDS: usize = 1000;

/// Passed on to Slurm as they are.
#[derive(Clone, Default)]
pub struct Resources {
    /// As for `sbatch --partition`.
    pub partition: Option<String>,
    /// As for `sbatch --time`.
    pub time: Option<String>,
    /// As for `sbatch --mem`.
    pub memory: Option<String>,
    /// As for `sbatch --account`.
    pub account: Option<String>,
    /// For each job.
    pub cpus: usize,
}

/// The Slurm jobs that would run a study.
pub struct Submission {
    /// Those that still have fits to make.
    pub shards: Vec<Shard>,
    /// Nothing if no shard is incomplete.
    pub array_script: Option<String>,
    /// The job that summarises, once the others have ended.
    pub summary_script: String,
    logs: PathBuf,
}

/// One word for the shell, whatever it holds.
fn quoted(path: &Path) -> Result<String, BadInput> {
    let text = path.to_str().ok_or_else(|| BadInput::new(format!("{} is not valid Unicode", path.display())))?;
    Ok(format!("'{}'", text.replace('\'', r"'\''")))
}

/// Such as `1-3,7`.
fn ranges(shards: &[Shard]) -> String {
    let runs = shards.chunk_by(|a, b| a.index + 1 == b.index).map(|run| match run {
        [first, .., last] => format!("{}-{}", first.index, last.index),
        _ => run[0].index.to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

impl Resources {
    fn header(&self, name: &str) -> Result<String, BadInput> {
        let mut header = format!(
            "#!/bin/sh\n#SBATCH --job-name={name}\n#SBATCH --cpus-per-task={}\n",
            within("cpus", self.cpus, 1..=4096)?
        );
        for (option, value) in
            [("partition", &self.partition), ("time", &self.time), ("mem", &self.memory), ("account", &self.account)]
        {
            let Some(value) = value else { continue };
            if value.is_empty() || !value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.,:@".contains(c)) {
                return Err(BadInput::new(format!("{value:?} is not a value for Slurm's --{option}"))
                    .help("use letters, digits and - _ . , : @"));
            }
            writeln!(header, "#SBATCH --{option}={value}").expect("a string takes any write");
        }
        Ok(header)
    }
}

impl Plan {
    /// Stores the config in `out`, where the jobs read it, so that later edits to the file do not reach them.
    pub fn submission(
        &self,
        out: &Path,
        count: usize,
        resources: &Resources,
        program: &Path,
        overwrite: bool,
    ) -> Result<Submission, Error> {
        let (array, summary) = (resources.header("stickbreak")?, resources.header("stickbreak-summary")?);
        let count = within("shards", count, 1..=MOST_SHARDS)?;
        let shards = self.inventory(out, overwrite)?.incomplete(&self.layout, count);
        self.claim(out, overwrite)?;
        let out = out.canonicalize()?;
        let study = format!("exec {} study {}", quoted(program)?, quoted(&out)?);
        // The count is written out: SLURM_ARRAY_TASK_COUNT shrinks when part of an array is submitted again.
        let array =
            format!("{array}#SBATCH --array={}\n{study} --shard \"$SLURM_ARRAY_TASK_ID/{count}\"\n", ranges(&shards));
        Ok(Submission {
            array_script: (!shards.is_empty()).then_some(array),
            summary_script: format!("{summary}{study} --summarise-only\n"),
            shards,
            logs: out.join("slurm"),
        })
    }
}

impl Submission {
    /// The ids of the array, if there is one, and of the summarising job.
    pub fn submit(&self) -> Result<(Option<String>, String), Error> {
        folder::create(&self.logs)?;
        let array = self.array_script.as_ref().map(|script| self.sbatch("array.sh", script, None)).transpose()?;
        // The summary runs even after a task has failed, and then names the gap.
        let after = array.as_ref().map(|id| format!("--dependency=afterany:{id}"));
        Ok((array, self.sbatch("summary.sh", &self.summary_script, after)?))
    }

    fn sbatch(&self, name: &str, script: &str, option: Option<String>) -> Result<String, Error> {
        write_atomically(&self.logs.join(name), |file| file.write_all(script.as_bytes()))?;
        let output = Command::new("sbatch").arg("--parsable").args(option).arg(name).current_dir(&self.logs).output();
        let output = output.map_err(|error| {
            Error::Failed(format!(
                "cannot run sbatch: {error}\nhelp: run this on the cluster's login node, or pass --print"
            ))
        })?;
        if !output.status.success() {
            return Err(Error::Failed(format!(
                "sbatch refused {name}: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            )));
        }
        // The last line is the id, and on some clusters `;name` after it.
        let printed = String::from_utf8_lossy(&output.stdout);
        Ok(printed.trim().lines().last().and_then(|line| line.split(';').next()).unwrap_or_default().to_owned())
    }
}
