//! Design matrices equal those that `record.R` recorded from `model.matrix`, and no text can break the parser.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value;
use stickbreak_input::BadInput;
use stickbreak_numerics::seeds::Key;
use stickbreak_tables::data::{Data, Request};
use stickbreak_tables::formula::{Encoding, Formula};

fn recorded() -> Value {
    serde_json::from_str(include_str!("recorded.json")).unwrap()
}

fn read(csv: &Value, request: &Request) -> Result<Data, BadInput> {
    Data::from_bytes("data.csv".into(), csv.as_str().unwrap().into(), request)
}

fn encode(source: &str, csv: &Value) -> Result<(Encoding, Vec<f64>), BadInput> {
    let formula = Formula::parse(source)?;
    let data = read(csv, &formula.request()?)?;
    let encoding = formula.predictors(&data, &[])?.encode(&data, &Default::default())?;
    let design = encoding.design(&data, data.table.rows())?;
    Ok((encoding, design))
}

fn stored_and_read(encoding: &Encoding) -> Encoding {
    serde_json::from_str(&serde_json::to_string(encoding).unwrap()).unwrap()
}

#[test]
fn designs_equal_r_for_the_fitted_rows_and_for_new_ones() {
    let recorded = recorded();
    let new = read(&recorded["new"], &Request { columns: vec!["y".into()], rest: true, ..Request::default() }).unwrap();
    for case in recorded["cases"].as_array().unwrap() {
        let source = case["formula"].as_str().unwrap();
        let (encoding, old) = encode(source, &recorded["old"]).unwrap_or_else(|error| panic!("{source}: {error}"));
        assert_eq!(serde_json::json!(encoding.names()), case["names"], "{source}");
        for (design, key) in [(old, "old"), (stored_and_read(&encoding).design(&new, 5).unwrap(), "new")] {
            let expected: Vec<f64> = serde_json::from_value(case[key].clone()).unwrap();
            assert_eq!(design.len(), expected.len(), "{source}");
            assert!(design.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{source}, {key} rows");
        }
    }
}

#[test]
fn mistakes_are_named() {
    let csv = &recorded()["old"];
    for (source, expected) in [
        ("y = x", "an operator"),
        ("y + x", "needs a `~`"),
        ("y ~ x +", "a column name"),
        ("y ~ (x + z", "`)`"),
        ("y ~ my flag", "backticks"),
        ("y ~ x^2", "I(x^2)"),
        ("y ~ lg(x)", "did you mean `log`"),
        ("y ~ 2 * x", "inside I()"),
        ("y ~ y + x", "both sides"),
        ("y ~ 0", "no terms"),
        ("y ~ log(z)", "column `z`: log(z) is not a finite number"),
        ("y ~ log(g)", "line 2, column `g`: \"low\" is not a number"),
        ("y ~ poly(k, 3)", "needs 4 distinct values"),
        ("y ~ ns(x, knots = 99)", "outside the data"),
        ("Surv(y, k) ~ x", "--event"),
        (&format!("y ~ {}x{}", "(".repeat(50), ")".repeat(50)), "nested deeper"),
        (&format!("y ~ x{}", " + x".repeat(2000)), "over the limit"),
        (
            &format!("y ~ x{}", (0..40).map(|index| format!(" * a{index}")).collect::<String>()),
            "more coefficients than",
        ),
    ] {
        let message = encode(source, csv).unwrap_err().to_string();
        assert!(message.contains(expected), "{source}: {message}");
    }
}

#[test]
fn an_unseen_level_is_an_error() {
    let (encoding, _) = encode("y ~ g", &recorded()["old"]).unwrap();
    let new = read(&"g\nlow\nmidd\n".into(), &Request { columns: vec!["g".into()], ..Request::default() }).unwrap();
    let message = encoding.design(&new, 2).unwrap_err().to_string();
    assert!(
        message.contains("line 3, column `g`: the level \"midd\" was not") && message.contains("`mid`"),
        "{message}"
    );
}

#[test]
fn any_text_gives_an_error_or_a_design_that_survives_storage() {
    let pieces = [
        "x",
        "z",
        "g",
        "h",
        "k",
        ".",
        "`my flag`",
        "`",
        "+",
        "+",
        "+",
        "-",
        "*",
        ":",
        "/",
        "^",
        "(",
        ")",
        ")",
        ",",
        "=",
        "~",
        "0",
        "1",
        "2",
        "1e-3",
        "1e",
        ".5",
        "I(",
        "log(",
        "poly(",
        "ns(",
        "factor(",
        "c(",
        "df",
        "knots",
        " ",
        "é",
        "\n",
        "\u{202e}",
        "\"",
    ];
    let (csv, mut rng, mut valid) = (&recorded()["old"], Key::new(1).stream(0), 0);
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(40_000, |rounds| rounds.parse().unwrap());
    for _ in 0..rounds {
        let right: String = (0..rng.random_range(1..9)).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
        let source = format!("y ~ {right}");
        match encode(&source, csv) {
            Err(error) => assert!(!error.to_string().is_empty()),
            Ok((encoding, design)) => {
                let data = read(csv, &Formula::parse(&source).unwrap().request().unwrap()).unwrap();
                assert_eq!(stored_and_read(&encoding).design(&data, 14).unwrap(), design, "{source}");
                valid += 1;
            }
        }
    }
    assert!(valid > rounds / 100);
}

#[test]
fn formulas_that_mean_the_same_give_the_same_columns() {
    let (csv, mut rng) = (&recorded()["old"], Key::new(2).stream(0));
    let names = |source: String| {
        let mut names = encode(&source, csv).unwrap().0.names();
        names.sort();
        names
    };
    for _ in 0..100 {
        let [a, b, c] = ["x", "z", "g", "h", "log(x)", "poly(z, 2)"].sample_array(&mut rng).unwrap();
        assert_eq!(names(format!("y ~ {a} * {b}")), names(format!("y ~ {a} + {b} + {a}:{b}")));
        assert_eq!(names(format!("y ~ ({a} + {b} + {c})^2")), names(format!("y ~ {a} * {b} * {c} - {a}:{b}:{c}")));
        assert_eq!(names(format!("y ~ {a} + {b} + {a} - {b}")), names(format!("y ~ {a}")));
    }
}
