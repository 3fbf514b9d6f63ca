#!/usr/bin/env bash
# Train a model into OUT, or go on with the run that is there.
#
# Usage: train.sh [options] CONFIG OUT DATA... [options of 'tsasr train']
set -euo pipefail
. "$(dirname "$0")/../path.sh"
. history.sh

processes=1       # on one machine; one for each GPU
cmd=$train_cmd    # job runner
. parse_options.sh
[[ $# -ge 3 ]] || { print_usage >&2; exit 1; }
config=$1 out=$2
shift 2

launch=()
[[ $processes -eq 1 ]] || launch=("$(command -v torchrun)" --standalone --nproc-per-node "$processes" --no-python)
# Each start has its own log, so that the time of a run that was stopped still counts.
logs=${out%/}.log
[[ -d $out/training ]] || rm -f -- "$logs"/train.*.log
start=1
while [[ -e $logs/train.$start.log ]]; do start=$((start + 1)); done
echo "  The log is $logs/train.$start.log"
$cmd "$logs/train.$start.log" ${launch[@]+"${launch[@]}"} "$(command -v tsasr)" train "$config" -o "$out" "$@"
record_history train "$out" "$out" "$logs"/train.*.log
