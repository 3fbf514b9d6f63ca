#!/usr/bin/env bash
# Transcribe every segment of a data directory into OUT/text.
#
# Usage: decode.sh [options] DATA OUT [options of 'tsasr transcribe']
set -euo pipefail
. "$(dirname "$0")/../path.sh"
. history.sh

nj=1              # parallel jobs; each loads the model
cmd=$decode_cmd   # job runner
. parse_options.sh
[[ $# -ge 2 ]] || { print_usage >&2; exit 1; }
data=$1 out=$2
shift 2

# Nodes may have no network, so the model is fetched here, and the jobs are given its folder.
model=() previous=""
for word in "$@"; do
  [[ $previous != --model && $word != --model=* ]] || model=("${word#--model=}")
  previous=$word
done
folder=$(tsasr download ${model[@]+"${model[@]}"})

rm -rf "$out/split" "$out"/log/decode.*.log
gss utils split "$nj" "$data" "$out/split"
$cmd JOB=1:"$nj" "$out/log/decode.JOB.log" "$(command -v tsasr)" transcribe \
  "$out/split/cuts.JOB.jsonl.gz" -o "$out/split/text.JOB" "$@" --model "$folder"
for job in $(seq "$nj"); do
  cat "$out/split/text.$job"
done | LC_ALL=C sort >"$out/split/all"
record_history decode "$data" "$out" "$out"/log/decode.*.log
[[ ! -f $folder/train.history ]] || cp -- "$folder/train.history" "$out"
mv "$out/split/all" "$out/text"
