#!/usr/bin/env bash
# Installs the committed tree in both ways that users do, and runs a study with each binary outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Any arguments, such as --debug, go to cargo install.
install=(cargo install --quiet --target-dir "$root/target/installs" "$@")

try() {
  "$1/bin/stickbreak" init "$1/paper"
  (cd "$1/paper" && ../bin/stickbreak study study.toml --replicates 5 >/dev/null && test -s out/study/report.html)
}

cd "$root"
cargo package --quiet --locked --no-verify --workspace --exclude stickbreak-benches --target-dir "$work/target"
cd "$work"
"${install[@]}" --locked --git "file://$root" --root from-git stickbreak
try from-git

# The packages name each other by version, so each is put in the place of its registry's copy.
mkdir .cargo
echo '[patch.crates-io]' >.cargo/config.toml
for package in target/package/*.crate; do
  tar -xzf "$package"
  folder=$(basename "$package" .crate)
  [ "${folder%-*}" = stickbreak ] || echo "${folder%-*}.path = '$folder'" >>.cargo/config.toml
done
"${install[@]}" --locked --path stickbreak-[0-9]* --root from-packages
try from-packages
echo "Both installations ran a study."
