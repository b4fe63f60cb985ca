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

# Time every model through the commands, the library and R, into results/everywhere.md
everywhere: build
    cargo build --release --locked --example timed
    python3 benches/peers/everywhere.py

# Time the nonparametric models on large data, into results/large.md
large: build
    python3 benches/peers/large.py

# Regenerate results/, but for the experiments whose data you supply: `small-cell` and `stock`
reproduce: coverage calibrate models error-density athletes symmetry joint doses additive location-scale mixtures scale large everywhere peers

# Run configs/NAME.toml, and keep its table and figures in results/NAME
study name *flags: build
    {{ stickbreak }} study $(find configs -name {{ name }}.toml) --out out/{{ name }} > /dev/null
    mkdir -p results/{{ name }}
    {{ stickbreak }} table out/{{ name }} --out results/{{ name }}/table.md --overwrite {{ flags }}
    cp out/{{ name }}/figures/*.svg results/{{ name }}

# The coverage of the quoted intervals
coverage:
    for name in quickstart coverage coverage-covariates coverage-censored; do just study $name --measures bias,coverage,raw_coverage,width,unbounded; done

# Simulation-based calibration of every Bayesian model
calibrate models="*": build
    mkdir -p results/calibration
    for config in configs/calibrate-{{ models }}.toml; do name=$(basename $config .toml); \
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

# The skewed models on the athletes, from five seeds
athletes: build
    mkdir -p results/athletes out/athletes
    for model in skewed-dp skewed-dp-conditional skewed-dp-dependent; do for seed in 5 4 3 2 1; do \
        {{ stickbreak }} fit configs/athletes-$model.toml --seed $seed --out out/athletes/$model-$seed --overwrite > results/athletes/$model.txt || exit 1; done; done
    {{ stickbreak }} compare out/athletes/*-1 > results/athletes/comparison.txt
    cargo run --release --example figures athletes

# The skewed models on stock returns; see configs/stock-skewed-dp-dependent.toml for the data
stock configs="configs": build
    mkdir -p results/stock
    for model in skewed-dp-conditional skewed-dp-dependent; do \
        {{ stickbreak }} fit {{ configs }}/stock-$model.toml --out out/stock/$model --overwrite > results/stock/$model.txt || exit 1; done
    cargo run --release --example figures stock

# The false alarms and the power of the test of symmetry
symmetry: (study "symmetry" "--measures" "mean")

# The joint mixture on real data, and against splines
joint: (study "curves" "--measures" "bias,rmse,coverage,width")
    for name in mcycle airquality tobit; do mkdir -p results/$name && \
        {{ stickbreak }} fit configs/$name.toml --out out/$name --overwrite > results/$name/fit.txt && \
        find out/$name/figures -regex '.*-\(curves\|surfaces\|densities\).svg' -exec cp {} results/$name \; || exit 1; done

# Error densities that change with a dose
doses: (study "doses" "--measures" "mean,bias,rmse,coverage")
    {{ stickbreak }} generate configs/doses.toml --out out/doses.csv --overwrite
    for model in dependent-uniform-mixture uniform-mixture; do \
        {{ stickbreak }} fit out/doses.csv "y ~ x1" --model $model --out out/doses-fits/$model --overwrite > /dev/null || exit 1; done
    {{ stickbreak }} compare out/doses-fits/* > results/doses/comparison.txt
    cargo run --release --example figures doses

# The additive model against rqss, which needs R with quantreg and jsonlite
additive: (study "additive" "--measures" "bias,rmse,coverage,width")
    {{ stickbreak }} table out/additive --benchmark --out results/additive/time.md --overwrite

# The location-scale mixture against rq
location-scale: (study "location-scale" "--measures" "bias,mse,coverage,width")

# Check the recorded hashes at the widest vectors that this machine has, and then at AVX2
same-bits:
    cargo test --locked --test suite same_bits
    RUSTFLAGS="--cfg disable_dispatch_avx512" cargo test --locked --target-dir target/avx2 --test suite same_bits

# Install from a git URL and from the packaged crates, and run a study with each outside the checkout
installs:
    checks/installs.sh

# Throw many more random formulas at the parser than the tests do
fuzz:
    FUZZ_ROUNDS=3000000 cargo test --test formulas any_text
