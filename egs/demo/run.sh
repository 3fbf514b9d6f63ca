#!/usr/bin/env bash
# Simulate a meeting, separate it, and compare the word error rates of one microphone, WPE alone and GSS.
# Stages: 0 environment, 1 data, 2 separate, 3 decode, 4 score.
#
# Usage: run.sh [options]
set -euo pipefail
. "$(dirname "$0")/../../path.sh"
recipe=$TSASR_ROOT/egs/demo

stage=0                             # first stage to run
stop_stage=4                        # last stage to run
work=$recipe/work                   # folder for all that is written
speech=""                           # real speech in LibriSpeech's layout, instead of Piper's
seconds=90                          # no turn starts later
seed=0                              # of the room, the noise and the turns
nj=1                                # parallel jobs
model=nvidia/parakeet-tdt-0.6b-v3   # recogniser: a hub name or a folder
. parse_options.sh
[[ $# -eq 0 ]] || { print_usage >&2; exit 1; }

if [[ -n $speech && ! -d $speech ]]; then
  echo "$0: error: --speech $speech: no such folder" >&2
  exit 1
elif [[ ${work:-JOB} == *JOB* ]]; then
  echo "$0: error: --work must name a folder without JOB in it, which job runners replace" >&2
  exit 1
fi
mkdir -p -- "$work"
work=$(CDPATH='' cd -- "$work" && pwd)
steps=$TSASR_ROOT/steps

begin() {
  [[ $stage -le $1 && $1 -le $stop_stage ]] && echo "Stage $1: $2"
}

# The toolkit's own code is an input of every stage.
once() {
  unless_done.py "$work/done/$1" --input "$TSASR_ROOT/gss" --input "$TSASR_ROOT/tsasr" --input "$steps" "${@:2}"
}

if begin 0 environment; then
  setup_env.sh simulate
fi

if begin 1 data; then
  source=(--script "$recipe/conf/script.txt")
  [[ -z $speech ]] || source=(--speech "$speech")
  once data --input "${source[1]}" --output "$work/data" -- \
    tsasr simulate meeting "$work/data" "${source[@]}" --seconds "$seconds" --seed "$seed"
fi

if begin 2 separate; then
  once separate_wpe --input "$work/data" --output "$work/wpe" -- \
    "$steps/separate.sh" --nj "$nj" "$work/data" "$work/wpe" --no-beamformer
  once separate_gss --input "$work/data" --output "$work/gss" -- \
    "$steps/separate.sh" --nj "$nj" "$work/data" "$work/gss"
fi

if begin 3 decode; then
  for system in mic wpe gss; do
    data=$work/$system
    [[ $system != mic ]] || data=$work/data
    once "decode_$system" --input "$data" --input "$model" --output "$work/decode/$system/text" -- \
      "$steps/decode.sh" --nj "$nj" "$data" "$work/decode/$system" --model "$model" --language en --channels 0
  done
fi

if begin 4 score; then
  for system in mic wpe gss; do
    decoded=$work/decode/$system
    once "score_$system" --input "$work/data" --input "$decoded/text" --output "$decoded" -- \
      "$steps/score.sh" "$work/data" "$decoded"
  done
  tsasr table --row "One microphone" "$work/decode/mic/score.json" --row "WPE alone" "$work/decode/wpe/score.json" \
    --row GSS "$work/decode/gss/score.json" >"$work/RESULTS.md.tmp"
  mv "$work/RESULTS.md.tmp" "$work/RESULTS.md"
  echo
  cat "$work/RESULTS.md"
fi
