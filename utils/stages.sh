# shellcheck shell=bash disable=SC2154
# What recipes share. Source it after parse_options.sh, with $stage, $stop_stage and $work set.

fail() {
  printf '%s: error: %s\n' "$0" "$1" >&2
  exit 1
}

# Make $work, and make its name absolute.
make_work() {
  [[ -n $work ]] || fail "--work must name a folder"
  [[ $work == /* ]] || work=$PWD/$work
  [[ $work != *JOB* ]] || fail "$work: the work folder's path cannot hold JOB, which job runners replace"
  mkdir -p -- "$work"
  work=$(CDPATH='' cd -- "$work" && pwd)
}

# Arguments: a stage's number and its name. It succeeds if the stage is to run.
begin() {
  [[ $stage -le $1 && $1 -le $stop_stage ]] && echo "Stage $1: $2"
}

# Arguments: a name, then those of unless_done.py. The toolkit's own code is an input of everything.
once() {
  unless_done.py "$work/done/$1" --input "$TSASR_ROOT/gss" --input "$TSASR_ROOT/tsasr" --input "$TSASR_ROOT/steps" "${@:2}"
}
