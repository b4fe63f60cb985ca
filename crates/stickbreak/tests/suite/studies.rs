//! What a study computes.

use serde_json::json;
use stickbreak::samplers::{Fitting, Model};
use stickbreak::study::{Origin, Plan, RunOptions};
use stickbreak::{BadInput, MODELS, Unwatched};

use crate::support::{Scratch, assert_has, assert_near, repository, select};

pub const STUDY: &str = "replicates = 12
[data]
coefficients = [1, 2]
[grid]
n = [40, 80]
censoring = [0, 0.2]
[[method]]
model = 'ald'
[[method]]
model = 'rq'
";

pub fn scratch_with(config: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("s.toml", config);
    scratch
}

#[test]
fn threads_and_shards_do_not_change_the_rows() {
    let scratch = scratch_with(STUDY);
    scratch.run("study s.toml --threads 1 --out one");
    scratch.run("study s.toml --threads 2 --out two");
    let bytes = |out: &str| {
        scratch.files(&format!("{out}/estimates")).iter().map(|path| std::fs::read(path).unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(bytes("one"), bytes("two"));
    assert_eq!(scratch.rows("one").len(), 12 * 4 * 2 * 2);
    for count in [1, 3, 5] {
        (1..=count).for_each(|index| _ = scratch.run(&format!("study s.toml --shard {index}/{count} --out {count}")));
        assert_has(&scratch.run(&format!("study s.toml --out {count}")).stderr, "Computed 0 fits");
        assert_eq!(scratch.rows(&count.to_string()), scratch.rows("one"));
        assert_eq!(scratch.table(&format!("{count}/performance.parquet")), scratch.table("one/performance.parquet"));
    }
}

#[test]
fn every_shard_gets_an_equal_part_of_every_cell() {
    let scratch = scratch_with("replicates = 30\ngrid.n = [10, 1000]\n[[method]]\nmodel = 'ols'");
    for index in 1..=3 {
        scratch.run(&format!("study s.toml --shard {index}/3 --out {index}"));
        assert_eq!(
            ["10", "1000"]
                .map(|n| select(&scratch.data_set(&format!("{index}/estimates")), &[("n", n)], "estimate").len()),
            [10, 10]
        );
    }
}

#[test]
fn every_method_sees_the_data_that_generate_writes() {
    let scratch = scratch_with(
        "replicates = 3\ndata = { n = 41, errors = 'log-normal' }\n[[method]]\nmodel = 'ols'\n[[method]]\nmodel = 'rq'",
    );
    scratch.run("study s.toml --out a");
    scratch.run("generate s.toml --replicate 2 --out d.parquet");
    let mut y = scratch.table("d.parquet").numbers("y").unwrap().to_vec();
    y.sort_by(f64::total_cmp);
    let value =
        |method, column| select(&scratch.data_set("a/estimates"), &[("method", method), ("replicate", "2")], column)[0];
    assert_near(value("ols", "estimate"), y.iter().sum::<f64>() / 41.0, 1e-12);
    assert_near(value("rq", "estimate"), y[20], 1e-12);
    // Each is scored against its own estimand: the log-normal's mean is e^(1/2), and its median is 1.
    assert_near(value("ols", "truth"), 0.5f64.exp() - 1.0, 1e-12);
    assert_eq!(value("rq", "truth"), 0.0);
}

#[test]
fn measures_equal_three_replicates_worked_by_hand() {
    let scratch = scratch_with(
        "[data]\nfile = 'sets.csv'\nformula = 'y ~ 1'\ntruth.Intercept = 1\n[[method]]\nmodel = 'ols'\nlevel = 0.5",
    );
    // The means are 1, 2 and 6, with standard errors 1.5, 0.5 and 2. On one degree of freedom, a 50% interval is one of those.
    scratch.write("sets.csv", "replicate,y\n1,-0.5\n1,2.5\n2,1.5\n2,2.5\n3,4\n3,8\n");
    scratch.run("study s.toml --out a");
    let performance = scratch.table("a/performance.parquet");
    for (measure, value, mcse) in [
        ("bias", 2.0, 1.527_525),
        ("empirical_se", 2.645_751, 1.322_876),
        ("mse", 8.666_667, 8.171_767),
        ("rmse", 2.943_920, 1.387_906),
        ("model_se", 1.471_960, 0.367_990),
        ("coverage", 0.333_333, 0.272_166),
        ("power", 0.666_667, 0.272_166),
        ("width", 2.666_667, 0.881_917),
    ] {
        assert_near(select(&performance, &[("measure", measure)], "value")[0], value, 1e-6);
        assert_near(select(&performance, &[("measure", measure)], "mcse")[0], mcse, 1e-6);
    }
    scratch.write("sets.csv", scratch.text("sets.csv").replace("3,8", "3,10") + "4,0\n4,1\n");
    assert_has(&scratch.run("study s.toml --out a").stderr, "Computed 2 fits");
    assert_eq!(select(&scratch.data_set("a/estimates"), &[("replicate", "3")], "estimate"), [7.0]);
}

#[test]
fn failures_and_panics_stay_as_rows_and_are_counted() {
    let fragile = Fitting::Direct(|data, question| match data.response.iter().sum::<f64>() / data.rows() as f64 {
        mean if mean > 0.2 => Err(BadInput::new("the mean is too high")),
        mean if mean < -0.2 => panic!("the mean is too low"),
        _ => match Model::find(MODELS, "ols")?.fitting {
            Fitting::Direct(fit) => fit(data, question),
            Fitting::Bayesian(_) => unreachable!(),
        },
    });
    let ols = Model::find(MODELS, "ols").unwrap();
    let config =
        json!({ "replicates": 40, "data": { "n": 20 }, "method": [{ "model": "fragile" }, { "model": "ols" }] });
    let plan =
        Plan::new(Origin { config, ..Origin::default() }, &[Model { name: "fragile", fitting: fragile, ..ols }, ols])
            .unwrap();
    let scratch = Scratch::new();
    plan.run(&scratch.path("a"), RunOptions::default(), &Unwatched).unwrap();

    let (rows, performance) = (scratch.data_set("a/estimates"), scratch.table("a/performance.parquet"));
    let means = select(&rows, &[("method", "ols")], "estimate");
    let [high, low] = [1.0, -1.0].map(|sign| means.iter().filter(|&mean| sign * mean > 0.2).count());
    let with = |message| select(&rows, &[("status", "failed"), ("message", message)], "replicate").len();
    assert!(high > 0 && low > 0);
    assert_eq!([with("the mean is too high"), with("panicked: the mean is too low")], [high, low]);
    let own = |measure, column| select(&performance, &[("method", "fragile"), ("measure", measure)], column)[0];
    assert_eq!(
        [own("failed", "value"), own("bias", "replicates")],
        [(high + low) as f64 / 40.0, (40 - high - low) as f64]
    );
    for flags in ["--format latex", "--measures coverage --format csv", "--versus ols"] {
        assert_has(&scratch.run(&format!("table a {flags}")).stdout, "failed");
    }
}

#[test]
fn unconverged_fits_are_counted_and_kept() {
    let scratch = scratch_with(STUDY);
    assert_has(&scratch.run("study s.toml --draws 20 --out a").stderr, "48 of 96 fits did not converge");
    let own = |measure, column| {
        select(&scratch.table("a/performance.parquet"), &[("method", "ald"), ("measure", measure)], column)
    };
    assert_eq!((own("unconverged", "value"), own("bias", "replicates")), (vec![1.0; 8], vec![12.0; 8]));
}

#[test]
fn every_replicate_converges_with_hardly_a_row_beyond_the_quantile() {
    let scratch = scratch_with(
        "replicates = 50\ndata = { coefficients = [1, 1], quantile = 0.99 }\ngrid.n = [20, 100]\n[[method]]\nmodel = 'ald'",
    );
    scratch.run("study s.toml --out a");
    assert_eq!(scratch.data_set("a/estimates").texts("status").unwrap().levels, ["ok"]);
}

#[test]
fn quoted_intervals_cover_where_raw_ones_do_not() {
    let scratch = scratch_with(
        "data = { n = 200, quantile = 0.9, coefficients = [1, 2], covariates = ['exponential'], scale = [0.2, 1] }
         grid.censoring = [0, 0.1]\n[[method]]\nmodel = 'ald'",
    );
    scratch.run("study s.toml --out a");
    let of = |measure| {
        select(&scratch.table("a/performance.parquet"), &[("variable", "beta[x1]"), ("measure", measure)], "value")
    };
    of("coverage").into_iter().for_each(|coverage| assert_near(coverage, 0.95, 0.03));
    assert!(of("raw_coverage").iter().all(|&coverage| coverage < 0.7));
}

#[test]
fn a_replay_matches_its_stored_row() {
    let scratch = scratch_with(STUDY);
    scratch.run("study s.toml --out a");
    scratch.refuses("replay a --cell n=80 --method ald --replicate 7", &["2 cells match"]);
    assert_has(
        &scratch.run("replay a --cell n=80,censoring=0.2 --method ald --replicate 7 --out r").stdout,
        "matches the stored row",
    );
    let stored = |column| {
        select(
            &scratch.data_set("a/estimates"),
            &[("n", "80"), ("censoring", "0.2"), ("method", "ald"), ("replicate", "7")],
            column,
        )
    };
    assert_eq!(scratch.table("r/summary.parquet").numbers("mean").unwrap()[..2], stored("raw_mean"));
    assert_eq!((scratch.table("r/data.parquet").rows(), scratch.path("r/draws.parquet").exists()), (80, true));
}

#[test]
fn every_model_replays() {
    let methods: String =
        MODELS.iter().map(|model| format!("[[method]]\nmodel = '{}'\ndraws = 50\n", model.name)).collect();
    let scratch = scratch_with(&format!(
        "replicates = 2\nfunctions = true\ndata = {{ n = 40, coefficients = [0, 1] }}\n{methods}"
    ));
    scratch.run("study s.toml --out a");
    for model in MODELS {
        assert_has(
            &scratch.run(&format!("replay a --replicate 2 --method {}", model.name)).stdout,
            "matches the stored row",
        );
    }
}

#[test]
fn paired_differences_and_exports() {
    let scratch = scratch_with(
        "replicates = 50\ndata.n = 31\n[[method]]\nmodel = 'rq'\nname = '=a_b & 5% | c'\n[[method]]\nmodel = 'ols'",
    );
    scratch.run("study s.toml --out a");
    let estimates = |method| select(&scratch.data_set("a/estimates"), &[("method", method)], "estimate");
    let gaps: Vec<f64> = estimates("=a_b & 5% | c")
        .iter()
        .zip(estimates("ols"))
        .map(|(own, theirs)| own * own - theirs * theirs)
        .collect();
    let mean = gaps.iter().sum::<f64>() / 50.0;
    let error = (gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>() / 49.0 / 50.0).sqrt();
    let csv = scratch.run("table a --versus ols --measures mse --format csv").stdout;
    let cells: Vec<&str> = csv.lines().nth(1).unwrap().split(',').collect();
    assert_eq!(cells[..3], ["'=a_b & 5% | c", "beta[Intercept]", "50"]);
    assert_near(cells[3].parse().unwrap(), mean, 0.2 * error);
    assert_near(cells[4].parse().unwrap(), error, 0.2 * error);
    scratch.run("table a --out t.tex");
    assert_has(&scratch.text("t.tex"), r"=a\_b \& 5\% $|$ c & beta{[}Intercept]");
    assert_has(&scratch.run("table a --format markdown").stdout, r"| =a\_b \& 5% \| c |");
}

#[test]
fn the_benchmark_is_effective_draws_over_sampling_time() {
    let scratch = scratch_with("replicates = 5\ndata.n = 50\n[[method]]\nmodel = 'ald'");
    scratch.run("study s.toml --out a");
    let draws: f64 = scratch.data_set("a/estimates").numbers("ess_bulk").unwrap().iter().sum();
    let seconds = scratch.json("a/run.json")["sampling_cpu_seconds"].as_f64().unwrap();
    assert_near(
        scratch.table("a/benchmark.parquet").numbers("ess_per_second").unwrap()[0] * seconds / draws,
        1.0,
        1e-9,
    );
}

#[test]
fn cases_change_several_keys_together() {
    let scratch = scratch_with(
        "replicates = 1\ngrid.n = [20, 30]\ngrid.case = [{ quantile = 0.9, errors = 'ald' }, {}]\n[[method]]\nmodel = 'rq'",
    );
    scratch.run("study s.toml --out a");
    let quantiles = |errors| select(&scratch.data_set("a/estimates"), &[("errors", errors)], "quantile");
    assert_eq!(["ald", "normal"].map(quantiles), [[0.9; 2], [0.5; 2]]);
}

#[test]
fn a_dry_run_stores_nothing() {
    let scratch = scratch_with(STUDY);
    let plan = scratch.run("study s.toml --dry-run --out a").stdout;
    ["96 fits to compute", "Time: about", "Disk: about"].into_iter().for_each(|part| assert_has(&plan, part));
    assert!(!scratch.path("a").exists());
}

#[test]
fn every_shipped_config_runs() {
    let scratch = Scratch::new();
    for path in
        std::fs::read_dir(repository("configs")).unwrap().map(|file| file.unwrap().path()).filter(|path| path.is_file())
    {
        let (name, text) = (path.file_name().unwrap().display().to_string(), std::fs::read_to_string(&path).unwrap());
        if text.contains("You supply") {
            continue;
        }
        scratch.write(&name, text.replace("data/", ""));
        let command = match text.contains("[[method]]") {
            true => "study --replicates 1",
            false if name.starts_with("calibrate") => "calibrate --replicates 2",
            false => "fit",
        };
        // Ranks need 100 draws, and some calibrations have one chain.
        let draws = if name.starts_with("calibrate") { 100 } else { 30 };
        assert_has(&scratch.run(&format!("{command} {name} --draws {draws}")).stderr, "report.html");
    }
}
