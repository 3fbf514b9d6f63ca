#!/usr/bin/env bash
# Prepare one part of a meeting corpus as the data directories OUT/{close,distant,array}, and check them.
#
# Usage: prepare.sh [options] NAME CORPUS PART OUT
set -euo pipefail
. "$(dirname "$0")/../path.sh"
. history.sh

tolerance=3   # seconds by which a recording's files may differ in length
. parse_options.sh
[[ $# -eq 4 ]] || { print_usage >&2; exit 1; }
name=$1 corpus=$2 part=$3 out=$4

TQDM_DISABLE=1 "$TSASR_ROOT/local/$name/prepare.py" -- "$corpus" "$part" "$out"
for data in "$out"/{close,distant,array}; do
  tsasr data validate "$data" --duration-tolerance "$tolerance"
  record_history prepare "$data" "$data"
done
