//! A child process that is asked one line at a time, and cannot hang its caller.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Error, Watcher};

const LONGEST_REPLY: u64 = 1 << 24;
const STDERR_KEPT: usize = 600;
const POLL: Duration = Duration::from_millis(50);

pub(super) struct Worker {
    child: Child,
    requests: Sender<String>,
    replies: Receiver<String>,
    /// The end of what it has written to standard error.
    complaints: Arc<Mutex<Vec<u8>>>,
}

impl Worker {
    pub fn start(arguments: &[String], folder: &Path) -> io::Result<Self> {
        let is_path = Path::new(&arguments[0]).components().count() > 1;
        let mut command = Command::new(if is_path { folder.join(&arguments[0]) } else { arguments[0].clone().into() });
        command
            .args(&arguments[1..])
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // There is a worker for each core already.
        for variable in ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"] {
            command.env(variable, std::env::var_os(variable).unwrap_or("1".into()));
        }
        // In a group of its own it does not get Ctrl-C, and its children can be ended with it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.spawn()?;
        let piped = "the stream was piped";
        let (mut stdin, mut stderr) = (child.stdin.take().expect(piped), child.stderr.take().expect(piped));
        let mut stdout = BufReader::new(child.stdout.take().expect(piped));

        let ((requests, asked), (answered, replies)) = (channel::<String>(), channel());
        thread::spawn(move || {
            for request in asked {
                let mut line = Vec::new();
                // What it printed before it stopped reading is still its answer.
                stdin.write_all(request.as_bytes()).ok();
                while line.trim_ascii().is_empty() {
                    if !matches!((&mut stdout).take(LONGEST_REPLY).read_until(b'\n', &mut line), Ok(1..)) {
                        return;
                    }
                }
                answered.send(String::from_utf8_lossy(&line).into_owned()).ok();
            }
        });
        let complaints = Arc::new(Mutex::new(Vec::new()));
        let shared = complaints.clone();
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = stderr.read(&mut buffer) {
                let mut kept = shared.lock().expect("no holder panics");
                kept.extend(&buffer[..count]);
                let excess = kept.len().saturating_sub(STDERR_KEPT);
                kept.drain(..excess);
            }
        });
        Ok(Self { child, requests, replies, complaints })
    }

    pub fn ask(&mut self, request: String, limit: Duration, watcher: &dyn Watcher) -> Result<String, Error> {
        let start = Instant::now();
        self.requests.send(request).ok();
        loop {
            watcher.check()?;
            match self.replies.recv_timeout(POLL.min(limit)) {
                Ok(line) => {
                    self.complaints.lock().expect("no holder panics").clear();
                    return Ok(line);
                }
                Err(RecvTimeoutError::Disconnected) => return Err(self.cause_of_death(watcher)),
                Err(RecvTimeoutError::Timeout) if start.elapsed() < limit => {}
                Err(RecvTimeoutError::Timeout) => {
                    return Err(Error::Failed(format!(
                        "no reply within the time limit of {}",
                        humantime::format_duration(limit)
                    )));
                }
            }
        }
    }

    fn cause_of_death(&mut self, watcher: &dyn Watcher) -> Error {
        thread::sleep(POLL / 2);
        let status = self.child.try_wait().ok().flatten();
        // Slurm signals a job's processes one by one. A worker that it reaches first has not failed.
        if status.is_none_or(|status| status.code().is_none_or(|code| code > 128)) {
            thread::sleep(10 * POLL);
        }
        if watcher.should_stop() {
            return Error::Interrupted;
        }
        let status =
            self.child.try_wait().ok().flatten().map_or("it closed its output".to_owned(), |status| status.to_string());
        let complaints = self.complaints.lock().expect("no holder panics");
        Error::Failed(format!(
            "the program ended without a reply ({status}): {}",
            String::from_utf8_lossy(&complaints).trim()
        ))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Closing its input lets a sound worker finish and remove its temporary files.
        self.requests = channel().0;
        let start = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && start.elapsed() < 4 * POLL {
            thread::sleep(POLL / 10);
        }
        #[cfg(unix)]
        rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.child),
            rustix::process::Signal::KILL,
        )
        .ok();
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
