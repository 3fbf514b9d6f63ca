# shellcheck shell=bash
# What made a folder, for the tables. Source it before parse_options.sh, which consumes the arguments.
#
# FOLDER/STEP.history is one line of tab-separated fields: the version, the seconds of all jobs, the threads of each,
# and the command.

_history_command=$(printf '%q ' "steps/${0##*/}" "$@")

# Arguments: the step's name, its input folder, its output folder, and its jobs' logs.
record_history() {
  local step=$1 input=$2 out=$3 version accounting file
  shift 3
  version=$(tsasr --version)
  version=${version##* }
  [[ ! -e $TSASR_ROOT/.git ]] || version+=" ($(git -C "$TSASR_ROOT" describe --always --dirty 2>/dev/null || echo no commit))"
  accounting=$(cat /dev/null "$@" | LC_ALL=C awk -F '[ =]' \
    '/^# Accounting: time=/ { seconds += $4; if ($6 > threads) threads = $6 } END { printf "%d\t%d", seconds, threads }')
  if [[ ! $input -ef $out ]]; then
    rm -f -- "$out"/*.history
    for file in "$input"/*.history; do
      [[ ! -f $file ]] || cp -- "$file" "$out"
    done
  fi
  printf '%s\t%s\t%s\n' "$version" "$accounting" "${_history_command% }${cmd:+  # through $cmd}" >"$out/$step.history"
}
