#!/usr/bin/env bash
# Train an adapter for each speaker of a data directory into OUT, or go on with the run that is there.
#
# Usage: adapt.sh [options] DATA OUT [options of 'tsasr adapt']
set -euo pipefail
. "$(dirname "$0")/../path.sh"
. history.sh

nj=1              # parallel jobs, each with its own speakers
cmd=$train_cmd    # job runner
model=""          # a hub name or a folder; by default, Parakeet
share=false       # first train on everyone, in one job. The methods with common weights need it
. parse_options.sh
[[ $# -ge 2 ]] || { print_usage >&2; exit 1; }
data=$1 out=$2
shift 2

# Nodes may have no network, so the model is fetched here, and the jobs are given its folder.
folder=$(tsasr download ${model:+"$model"})
job=("$(command -v tsasr)" adapt -o "$out" --model "$folder" "$@")
rm -rf "$out/split" "$out"/log/{adapt.*,share}.log
if $share; then
  $cmd "$out/log/share.log" "${job[@]}" "$data" --share-only
  job+=(--init "$out/shared/everyone.safetensors")
fi
tsasr data split --by speaker "$nj" "$data" "$out/split"
$cmd JOB=1:"$nj" "$out/log/adapt.JOB.log" "${job[@]}" "$out/split/JOB"
record_history train "$out" "$out" "$out"/log/*.log
