#!/usr/bin/env bash
# Train the extractor that anchors Parakeet and other models. It ends up in WORK/model/extractor.safetensors.
# Stages: 0 environment, 1 prepare, 2 train.
#
# Usage: egs/extractor/run.sh --corpus DIR [options]
set -euo pipefail
. "$(dirname "$0")/../../path.sh"
recipe=$TSASR_ROOT/egs/extractor

corpus=""                             # holds a folder of speech for each part
parts=train-clean-100                 # with spaces between; a scene's talkers all come from one
noises=""                             # a folder of noise recordings; by default, synthetic noise
work=$recipe/work                     # folder for all that is written
stage=0                               # first stage to run
stop_stage=2                          # last stage to run
processes=1                           # of training; one for each GPU
train_config=$recipe/conf/train.toml
set=""                                # changes to it, with spaces between, such as 'training.epochs=3'
. parse_options.sh
. stages.sh
[[ $# -eq 0 ]] || { print_usage >&2; exit 1; }

[[ $stage -gt 1 || $stop_stage -lt 1 || -d $corpus ]] || fail "--corpus must name the corpus's folder, not '$corpus'"
make_work
read -ra folders <<<"$parts"
read -ra changes <<<"$set"
[[ ${#folders[@]} -gt 0 ]] || fail "--parts needs a part"

if begin 0 environment; then
  setup_env.sh
fi

if begin 1 prepare; then
  prepare=$TSASR_ROOT/local/voices/prepare.py
  for part in "${folders[@]}"; do
    once "prepare_${part//\//_}" --input "$corpus/$part" --input "$prepare" --output "$work/data/$part" -- \
      "$prepare" -- "$work/data/$part" "$corpus/$part"
  done
fi

if begin 2 train; then
  options=(${noises:+--noises "$noises"})
  for change in ${changes[@]+"${changes[@]}"}; do
    options+=(--set "$change")
  done
  once train --input "$work/data" --input "$train_config" --output "$work/model" -- "$TSASR_ROOT/steps/train.sh" \
    --processes "$processes" "$train_config" "$work/model" "${folders[@]/#/"$work/data/"}" ${options[@]+"${options[@]}"}
  echo "Use it with: tsasr transcribe --extractor $work/model --anchor START:END AUDIO"
fi
