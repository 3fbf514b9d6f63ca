#!/usr/bin/env bash
# Find who speaks when in the recordings of a data directory. OUT becomes a data directory of those turns, with their
# RTTM in OUT/turns.rttm, and their DER against DATA's own in OUT/der.json.
#
# Usage: diarize.sh [options] DATA OUT
set -euo pipefail
. "$(dirname "$0")/../path.sh"
. history.sh

diarizer=spatial   # spatial, clustering, or an RTTM file
crop=false         # keep only the time from a recording's first true turn to its last
tolerance=0.5      # seconds by which a recording's files may differ in length
nj=1               # parallel jobs
cmd=$gss_cmd       # job runner
. parse_options.sh
. stages.sh
[[ $# -eq 2 ]] || { print_usage >&2; exit 1; }
data=$1 out=$2
[[ ! $data -ef $out ]] || fail "$out: is the input too"

rm -rf "$out/split" "$out"/log/diarize.*.log
rttms=("$diarizer")
if [[ $diarizer =~ ^(spatial|clustering)$ ]]; then
  tsasr download --voices >/dev/null
  $cmd JOB=1:"$nj" "$out/log/diarize.JOB.log" "$(command -v tsasr)" diarize "$data" -o "$out/split/JOB.rttm" \
    --method "$diarizer" --duration-tolerance "$tolerance" --job JOB "$nj"
  rttms=("$out"/split/*.rttm)
fi
flags=(--force)
! $crop || flags+=(--crop)
tsasr data import-rttm "${flags[@]}" "$data" "${rttms[@]}" -o "$out"
tsasr score "$data" "$out/turns.rttm" --metric der --by recording --json "$out/der.json" >/dev/null
shopt -s nullglob
record_history diarize "$data" "$out" "$out"/log/diarize.*.log
