"""A study on a real Slurm. It needs root, and a network namespace of its own: see .ci/run."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import pytest
from conftest import run, stickbreak

# Each fit waits while the file `hold` exists, so that a task can be cancelled at a known moment.
WORKER = """import json, os, sys, time
for line in sys.stdin:
    request = json.loads(line)
    while request["replicate"] > 12 and os.path.exists("hold"):
        open("held-" + os.environ["SLURM_ARRAY_TASK_ID"], "w").close()
        time.sleep(0.05)
    print(json.dumps({"id": request["id"], "estimate": request["data"]["y"][0]}), flush=True)
"""
STUDY = (
    "replicates = 24\ndata.n = 30\n[[method]]\nmodel = 'ald'\n[[method]]\nname = 'first'\ncommand = ['python3', 'w.py']"
)


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def slurm(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    assert run("ip", "-o", "link", "show", "up") == ""
    run("ip", "link", "set", "lo", "up")
    # With only 127.0.0.1 configured, the C library resolves no address for Slurm.
    run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o755)
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": "localhost(127.0.0.1)",
            "SlurmUser": "root",
            "AuthInfo": f"socket={home}/munge",
            "StateSaveLocation": home,
            "SlurmdSpoolDir": home,
            "SlurmctldPidFile": home / "controller.pid",
            "SlurmdPidFile": home / "node.pid",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SchedulerParameters": "sched_interval=1,batch_sched_delay=0",
            "SlurmdParameters": "config_overrides",
            "MailProg": "/bin/true",
            "NodeName": "localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=2000",
            "PartitionName": "short Nodes=localhost Default=YES",
        }
        (home / "slurm.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        run("mungekey", "--keyfile", home / "key")
        files = [f"--{option}={home}/{option}" for option in ["pid-file", "seed-file"]]
        daemons = [subprocess.Popen(["munged", "-F", f"--socket={home}/munge", f"--key-file={home}/key", *files])]
        try:
            wait_until((home / "munge").exists)
            daemons += [subprocess.Popen(["slurmctld", "-D"]), subprocess.Popen(["slurmd", "-D", "-N", "localhost"])]
            wait_until(lambda: run("sinfo", "--noheader", "--format=%T").strip() == "idle")
            yield
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def rows(folder: str) -> pd.DataFrame:
    return pd.read_parquet(f"{folder}/estimates").sort_values(["replicate", "method"], ignore_index=True)


@pytest.mark.usefixtures("slurm")
def test_a_cancelled_task_is_named_and_alone_is_submitted_again() -> None:
    Path("w.py").write_text(WORKER)
    Path("s.toml").write_text(STUDY)
    stickbreak("study", "s.toml", "--out", "local")
    Path("hold").touch()
    out = "my $tudy's results"
    submit = [
        "submit",
        "s.toml",
        "--out",
        out,
        "--shards",
        3,
        "--partition",
        "short",
        "--time",
        "5",
        "--memory",
        "200M",
    ]
    array = stickbreak(*submit).split()[2]
    wait_until(Path("held-2").exists)
    run("scancel", f"{array}_2")
    wait_until(lambda: f"{array}_2" not in run("squeue", "--noheader", "--array"))
    Path("hold").unlink()
    wait_until(lambda: run("squeue", "--noheader") == "")

    partial = json.loads(Path(out, "run.json").read_text())
    assert not partial["complete"] and "incomplete shards: 2/3" in partial["warnings"][0]
    assert 32 < len(rows(out)) < 48 and set(rows(out)["status"]) == {"ok"}

    stickbreak(*submit)
    assert "--array=2\n" in Path(out, "slurm/array.sh").read_text()
    wait_until(lambda: run("squeue", "--noheader") == "")
    assert json.loads(Path(out, "run.json").read_text())["complete"]
    pd.testing.assert_frame_equal(rows(out), rows("local"), check_exact=True)
