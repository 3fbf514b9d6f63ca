#!/usr/bin/env bash
# Transcribe every segment of a data directory into OUT/text.
#
# Usage: decode.sh [options] DATA OUT [options of 'tsasr transcribe']
set -euo pipefail
. "$(dirname "$0")/../path.sh"

nj=1              # parallel jobs; each loads the model
cmd=$decode_cmd   # job runner
. parse_options.sh
[[ $# -ge 2 ]] || { print_usage >&2; exit 1; }
data=$1 out=$2
shift 2

rm -rf "$out/split"
gss utils split "$nj" "$data" "$out/split"
$cmd JOB=1:"$nj" "$out/log/decode.JOB.log" \
  tsasr transcribe "$out/split/cuts.JOB.jsonl.gz" -o "$out/split/text.JOB" "$@"
LC_ALL=C sort "$out"/split/text.* >"$out/split/all"
mv "$out/split/all" "$out/text"
