stickbreak := "target/release/stickbreak"

# List the recipes
default:
    @just --list

build:
    cargo build --release --locked

test:
    cargo test --locked

# Everything that CI checks
ci:
    .ci/run

# Criterion benches of each model
bench:
    cargo bench --bench models

# Time the peers beside us, into results/peers.md
peers: build
    python3 benches/peers/ratios.py

# Time whole commands at small and large sizes, into results/scale.md
scale: build
    python3 benches/peers/scale.py

# Run configs/NAME.toml, and keep its table and figures in results/NAME
study name *flags: build
    {{ stickbreak }} study configs/{{ name }}.toml --out out/{{ name }} > /dev/null
    mkdir -p results/{{ name }}
    {{ stickbreak }} table out/{{ name }} --out results/{{ name }}/table.md --overwrite {{ flags }}
    cp out/{{ name }}/figures/*.svg results/{{ name }}

# The coverage of the quoted intervals
coverage:
    for name in quickstart coverage coverage-covariates coverage-censored; do just study $name --measures bias,coverage,raw_coverage,width,unbounded; done

# Simulation-based calibration of every Bayesian model
calibrate: build
    mkdir -p results/calibration
    for config in configs/calibrate-*.toml; do name=$(basename $config .toml); \
        {{ stickbreak }} calibrate $config --out out/$name > results/calibration/$name.txt && \
        cp out/$name/figures/figure-calibration.svg results/calibration/$name.svg || exit 1; done

# Whether the mixtures converge by default, and how fast, into results/mixtures.md
mixtures: build
    python3 benches/peers/mixtures.py

# Where each model can be trusted
models: (study "models" "--measures" "bias,rmse,coverage,raw_coverage,width")

# The error-density study, and the picture of the prior
error-density: (study "error-density" "--measures" "mean")
    cargo run --release --example figures error-density
    cargo run --release --example figures prior

# The small cell lung cancer trial; see configs/small-cell.toml for its data
small-cell config="configs/small-cell.toml": build
    mkdir -p results/small-cell
    for model in ald uniform-mixture weibull; do \
        {{ stickbreak }} fit {{ config }} --model $model --out out/small-cell/$model --overwrite > results/small-cell/$model.txt || exit 1; done
    {{ stickbreak }} compare out/small-cell/* > results/small-cell/comparison.txt
    cargo run --release --example figures small-cell

# Throw many more random formulas at the parser than the tests do
fuzz:
    FUZZ_ROUNDS=3000000 cargo test --test formulas any_text
