#!/usr/bin/env bash
# Score DECODED/text against a data directory, into DECODED/{score.md,score.json,alignments.txt}.
#
# Usage: score.sh DATA DECODED [options of 'tsasr score']
set -euo pipefail
. "$(dirname "$0")/../path.sh"

. parse_options.sh
[[ $# -ge 2 ]] || { print_usage >&2; exit 1; }
data=$1 decoded=$2
shift 2

tsasr score "$data" "$decoded/text" --by speaker --json "$decoded/score.json" \
  --alignments "$decoded/alignments.txt" "$@" >"$decoded/score.md.tmp"
mv "$decoded/score.md.tmp" "$decoded/score.md"
