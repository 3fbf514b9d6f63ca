#!/usr/bin/env bash
# Separate every segment of a data directory. OUT becomes a data directory of the separated audio.
#
# Usage: separate.sh [options] DATA OUT [options of 'gss enhance cuts']
set -euo pipefail
. "$(dirname "$0")/../path.sh"

nj=1            # parallel jobs
cmd=$gss_cmd    # job runner
. parse_options.sh
[[ $# -ge 2 ]] || { print_usage >&2; exit 1; }
data=$1 out=$2
shift 2

rm -rf "$out/split" "$out/cuts.jsonl.gz"
gss utils split "$nj" "$data" "$out/split"
$cmd JOB=1:"$nj" "$out/log/separate.JOB.log" \
  gss enhance cuts "$data" "$out/split/cuts.JOB.jsonl.gz" "$out/audio" -o "$out/split/enhanced.JOB.jsonl.gz" "$@"
cat "$out"/split/enhanced.*.jsonl.gz >"$out/split/all.gz"
mv "$out/split/all.gz" "$out/cuts.jsonl.gz"
