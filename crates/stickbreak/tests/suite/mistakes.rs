//! Bad input exits with 2 before any sampling, points at the place, and suggests the fix.

use crate::support::Scratch;

#[test]
fn a_fit_refuses_bad_input() {
    let scratch = Scratch::new();
    scratch.write("d.csv", "y,a,b,c,one,status,g,seen\n1,1,2,3,1,1,u,1\n3,2,1,3,1,2,u,1\n2,3,5,8,1,2,u,1\n5,4,4,8,1,1,v,0\n4,5,9,14,1,1,v,0\n");
    for (arguments, expected) in [
        ("d.csv y~aa", &["no column `aa`", "did you mean `a`"][..]),
        ("d.csv y~a --quantile 1", &["quantile", "between 0 and 1"]),
        ("d.csv y~a --quantile 0.5,0.5", &["listed twice"]),
        ("d.csv y~a --model adl", &["unknown model", "ald"]),
        ("d.csv y~a+b+c", &["`c` is collinear with `a`, `b`"]),
        ("d.csv y~a+one", &["`one` is constant"]),
        ("d.csv one~a", &["the response is constant"]),
        ("d.csv y~a*b+g", &["too few rows: 5 for 5"]),
        ("d.csv y~a --event status", &["line 3, column `status`", "neither 0 nor 1"]),
        ("d.csv y~g --event seen", &["uncensored rows cannot determine", "`gv`"]),
        ("d.csv y~a --event seen --model ols", &["censored"]),
        ("d.csv y~a --upper a", &["line 3", "above the upper bound"]),
        ("d.csv y~a --chains 0", &["chains: 0 is not from 1"]),
        ("d.csv y~a --draws 90000000", &["over the limit"]),
        ("d.csv", &["needs a formula"]),
        ("absent.csv y~a", &["cannot read absent.csv"]),
    ] {
        scratch.refuses(&format!("fit {arguments} --out a"), expected);
    }
    for (line, expected) in [
        ("quantil = 0.9", &["f.toml:3:1", "unknown key `quantil`", "did you mean `quantile`"][..]),
        ("quantile = 90", &["f.toml:3:1", "write 0.9"]),
        ("prior.sigam = 1", &["did you mean `sigma`"]),
        ("prior.sigma = { shape = 1, rate = 1 }", &["unknown key `rate`", "`scale`"]),
        ("prior.beta = { sd = [1, 2, 3] }", &["f.toml:3:16", "3 numbers for 2 coefficients"]),
        ("prior.beta = { sd = -1 }", &["not a positive number"]),
        ("model = ald", &["not valid TOML", "f.toml:3"]),
    ] {
        scratch.write("f.toml", format!("data = 'd.csv'\nformula = 'y ~ a'\n{line}\n"));
        scratch.refuses("fit f.toml --out a", expected);
    }
    assert!(!scratch.path("a").exists());
}

#[test]
fn a_study_refuses_bad_input() {
    let scratch = Scratch::new();
    for (text, expected) in [
        ("replicate = 5", &["s.toml:1:1", "did you mean `replicates`"][..]),
        ("replicates = 0\ndata.n = 50", &["0 is not from 1"]),
        ("data = { n = 50, error = 'normal' }", &["did you mean `errors`"]),
        ("data.n = 50\ngrid.errors = ['normal', 'laplase']", &["s.toml:2:26", "did you mean `laplace`"]),
        ("data.n = 50\ngrid.quantile = [0.5, 1.5]", &["s.toml:2:23", "between 0 and 1"]),
        ("grid.n = 50", &["needs a list"]),
        ("grid.n = [50, 50]", &["two cells are the same"]),
        ("grid.n = [50]\ndata.n = 50", &["both [data] and [grid]"]),
        ("data = { n = 2, coefficients = [1, 2] }", &["too few"]),
        ("data = { n = 50, coefficients = [1], covariates = ['normal'] }", &["expected 2 numbers"]),
        (
            "data = { n = 50, errors = { family = 'normal-mixture', weights = [0.5], means = [0], sds = [1] } }",
            &["add up to 1"],
        ),
        ("data.n = 50\n[[method]]\nmodel = 'rq'", &["two methods are named `rq`"]),
        ("data.n = 50\n[[method]]\nname = 'mine'", &["needs a `model` or a `command`"]),
        ("data.n = 50\n[[method]]\nprior.beta.sd = [1, 2]", &["s.toml:3", "2 numbers for 1"]),
        ("data.n = 50\n[[method]]\nname = 'a'\ncommand = ['no-such-program']", &["cannot start `no-such-program`"]),
        ("data.n = 50\n[[method]]\nname = 'a'\ncommand = ['Rscript', 'absent.R']", &["no file absent.R"]),
    ] {
        scratch.write("s.toml", format!("{text}\n[[method]]\nmodel = 'rq'\n"));
        scratch.refuses("study s.toml --out a", expected);
    }
    scratch.refuses("study s.toml --shard 4/3", &["I from 1 to N"]);
    assert!(!scratch.path("a").exists());
}

#[test]
fn results_of_a_later_format_are_refused() {
    let scratch = Scratch::new();
    scratch.run("fit engel.csv foodexp~income --model rq --out a");
    scratch.write("a/run.json", scratch.text("a/run.json").replace("\"format_version\": 1", "\"format_version\": 2"));
    scratch.refuses("report a", &["format version 2", "upgrade"]);
}
