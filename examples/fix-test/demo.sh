#!/bin/sh
# Runs the example on a copy that is a Git repository, and shows what changed.
set -eu
stepgate=${STEPGATE:-stepgate}
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R "$(dirname "$0")/." "$copy"
git -C "$copy/repo" init --quiet
git -C "$copy/repo" add .

"$stepgate" -c "$copy/stepgate.toml" run --id fix "Make the failing test pass."
"$stepgate" -c "$copy/stepgate.toml" plan fix
"$stepgate" -c "$copy/stepgate.toml" review fix
git -C "$copy/repo" --no-pager diff
