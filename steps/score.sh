#!/usr/bin/env bash
# Score DECODED/text against a data directory, into DECODED/{score.md,score.json,alignments.txt}.
#
# Usage: score.sh [options] DATA DECODED [options of 'tsasr score']
set -euo pipefail
. "$(dirname "$0")/../path.sh"
. history.sh

by=speaker      # the rows: speaker, recording, or a file of KEY GROUP lines
segments=""     # the data directory that was decoded, for the metrics that pair speakers; by default, DATA
. parse_options.sh
[[ $# -ge 2 ]] || { print_usage >&2; exit 1; }
data=$1 decoded=$2
shift 2

tsasr score "$data" "$decoded/text" --segments "${segments:-$data}" --by "$by" --json "$decoded/score.json" \
  --alignments "$decoded/alignments.txt" "$@" >"$decoded/score.md.tmp"
record_history score "$decoded" "$decoded"
mv "$decoded/score.md.tmp" "$decoded/score.md"
