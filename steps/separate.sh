#!/usr/bin/env bash
# Separate every segment of a data directory. OUT becomes a data directory of the separated audio.
#
# Usage: separate.sh [options] DATA OUT [options of 'gss enhance cuts']
set -euo pipefail
. "$(dirname "$0")/../path.sh"
. history.sh

nj=1            # parallel jobs
cmd=$gss_cmd    # job runner
. parse_options.sh
[[ $# -ge 2 ]] || { print_usage >&2; exit 1; }
data=$1 out=$2
shift 2
[[ ! $data -ef $out ]] || { echo "$0: error: $out: is the input too" >&2; exit 1; }

# A run with the same options takes over the files of earlier ones, so it takes over their time too.
mkdir -p "$out/log"
options=$(printf '%q ' "$data" "$@")
if [[ -f $out/log/options && $(<"$out/log/options") == "$options" ]]; then
  grep -hs '^# Accounting' "$out"/log/separate.*.log >>"$out/log/earlier.log" || true
else
  : >"$out/log/earlier.log"
fi
echo "$options" >"$out/log/options"

rm -rf "$out/split" "$out/cuts.jsonl.gz" "$out"/log/separate.*.log
gss utils split "$nj" "$data" "$out/split"
$cmd JOB=1:"$nj" "$out/log/separate.JOB.log" "$(command -v gss)" enhance cuts \
  "$data" "$out/split/cuts.JOB.jsonl.gz" "$out/audio" -o "$out/split/enhanced.JOB.jsonl.gz" "$@"
for job in $(seq "$nj"); do
  cat "$out/split/enhanced.$job.jsonl.gz"
done >"$out/split/all.gz"
record_history separate "$data" "$out" "$out"/log/*.log
mv "$out/split/all.gz" "$out/cuts.jsonl.gz"
