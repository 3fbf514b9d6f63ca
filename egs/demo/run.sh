#!/usr/bin/env bash
# Simulate a meeting, separate it, and compare the word error rates of one microphone, WPE alone and GSS.
# Stages: 0 environment, 1 data, 2 separate, 3 decode, 4 score and report.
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
. stages.sh
[[ $# -eq 0 ]] || { print_usage >&2; exit 1; }

[[ -z $speech || -d $speech ]] || fail "--speech $speech: no such folder"
make_work
steps=$TSASR_ROOT/steps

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

if begin 4 "score and report"; then
  for system in mic wpe gss; do
    decoded=$work/decode/$system
    once "score_$system" --input "$work/data" --input "$decoded/text" --output "$decoded" -- \
      "$steps/score.sh" "$work/data" "$decoded"
  done
  once report --input "$work/gss" --input "$work/decode/gss" --output "$work/report.html" -- \
    tsasr report "$work/data" "$work/gss" "$work/decode/gss/text" -o "$work/report.html"
  echo
  tsasr results --title Demo -o "$work/RESULTS.md" --system mic "One microphone" "$work/decode/mic" \
    --system wpe "WPE alone" "$work/decode/wpe" --system gss GSS "$work/decode/gss"
fi
