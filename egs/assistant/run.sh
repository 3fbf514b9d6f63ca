#!/usr/bin/env bash
# Anchored recognition, and its ablation. The full method ends up in WORK/model.
# Stages: 0 environment, 1 prepare, 2 train without mixtures, 3 train on mixtures, 4 decode, 5 export, 6 tables.
#
# Usage: egs/assistant/run.sh --corpus DIR [options]
set -euo pipefail
. "$(dirname "$0")/../../path.sh"

corpus=""                 # the corpus's folder; with --source own, one that holds a data directory for each part
source=speech_commands    # also librispeech or own
work=""                   # folder for all that is written; by default, egs/assistant/work/SOURCE
stage=0                   # first stage to run
stop_stage=6              # last stage to run
nj=1                      # parallel jobs of decoding
processes=1               # of training; one for each GPU
train_config=""           # by default, egs/assistant/conf/SOURCE.toml, and for your own data that of librispeech
set=""                    # changes to it, with spaces between, such as 'training.epochs=3'
mixed_set=""              # further changes, for the models that are trained on mixtures
train_parts=""            # with spaces between; by default train, or LibriSpeech's three
valid_part=""             # by default dev, or dev-clean
test_part=""              # by default test, or test-clean
ablations=true            # false trains only the baselines and the full method
onnx=true                 # export the full method, and decode with ONNX Runtime too
. parse_options.sh
. stages.sh
[[ $# -eq 0 ]] || { print_usage >&2; exit 1; }

[[ $source =~ ^(speech_commands|librispeech|own)$ ]] || fail "--source is speech_commands, librispeech or own, not '$source'"
[[ $stage -gt 1 || $stop_stage -lt 1 || -d $corpus ]] || fail "--corpus must name the corpus's folder, not '$corpus'"
strictness=0
if [[ $source == librispeech ]]; then
  : "${train_parts:=train-clean-100 train-clean-360 train-other-500}" "${valid_part:=dev-clean}" "${test_part:=test-clean}"
fi
if [[ $source == speech_commands ]]; then
  mixed_set="training.optimizer=muon training.epochs=2 training.batch_seconds=20 training.device_seconds=30 $mixed_set"
  strictness=0.12
fi
: "${train_parts:=train}" "${valid_part:=dev}" "${test_part:=test}"
train_config=${train_config:-$TSASR_ROOT/egs/assistant/conf/${source/own/librispeech}.toml}
work=${work:-$TSASR_ROOT/egs/assistant/work/$source}
make_work
steps=$TSASR_ROOT/steps data=$work/data
read -ra trained_on <<<"$train_parts"
read -ra changes <<<"$set"
read -ra mixed_changes <<<"$mixed_set"

# Each model adds to the one before. A line has its name, its label, and its changes to the config.
mixing=mixing.alone=0.3 gating="anchor.strictness=$strictness losses.gate=1"
systems=("plain|Plain|" "mixtures|Trained on mixtures|$mixing")
! $ablations || systems+=(
  "biasing|+ biasing|$mixing anchor.gating=false"
  "gating|+ gating|$mixing $gating"
  "reconstruction|+ gating + reconstruction|$mixing $gating losses.reconstruction=0.5"
  "vic|+ gating + VIC|$mixing $gating losses.vic=0.5"
)
systems+=("model|Full method|$mixing $gating losses.reconstruction=0.5 losses.vic=0.5")

# Arguments: a line of $systems.
train() {
  local name=${1%%|*} options=() inputs=() own change
  read -ra own <<<"${1##*|}"
  if [[ $name != plain ]]; then
    own+=(${mixed_changes[@]+"${mixed_changes[@]}"}) options=(--init "$work/plain") inputs=(--input "$work/plain")
  fi
  for change in ${changes[@]+"${changes[@]}"} ${own[@]+"${own[@]}"}; do
    options+=(--set "$change")
  done
  once "train_$name" --input "$data" --input "$train_config" ${inputs[@]+"${inputs[@]}"} --output "$work/$name" -- \
    "$steps/train.sh" --processes "$processes" "$train_config" "$work/$name" "${trained_on[@]/#/"$data/"}" \
    --valid "$data/$valid_part" ${options[@]+"${options[@]}"}
}

# Arguments: a stage's number, a model's name and its label. It decodes in that stage, and adds its rows.
evaluate() {
  local part folder options by
  for part in mixed clean; do
    folder=$work/decode/$2_$part options=(--stream) by=speaker
    [[ $2 =~ ^(plain|mixtures)$ ]] || options+=(--utt2anchor "$work/test/$part/utt2anchor")
    if [[ $part == mixed ]]; then
      by=$work/test/mixed/utt2group on_mixtures+=(--system - "$3" "$folder")
    else
      on_clean+=(--system - "$3" "$folder")
    fi
    [[ $stage -le $1 && $1 -le $stop_stage ]] || continue
    once "decode_$2_$part" --input "$work/test/$part" --input "$work/$2" --output "$folder/text" -- \
      "$steps/decode.sh" --nj "$nj" "$work/test/$part" "$folder" --model "$work/$2" "${options[@]}"
    once "score_$2_$part" --input "$folder/text" --output "$folder" -- \
      "$steps/score.sh" --by "$by" "$work/test/$part" "$folder" --normalize none
  done
}

if begin 0 environment; then
  extras=()
  ! $onnx || extras=(onnx)
  setup_env.sh ${extras[@]+"${extras[@]}"}
fi

if begin 1 prepare; then
  parts=("${trained_on[@]}" "$valid_part" "$test_part")
  if [[ $source == own ]]; then
    for part in "${parts[@]}"; do
      once "prepare_$part" --input "$corpus/$part" --output "$data/$part" -- \
        tsasr data combine --force -o "$data/$part" "$corpus/$part"
    done
  else
    prepare=$TSASR_ROOT/local/$source/prepare.py
    once prepare --input "$corpus" --input "$prepare" --output "$data" -- "$prepare" -- "$corpus" "$data" "${parts[@]}"
  fi
  once mix --input "$data/$test_part" --output "$work/test/mixed" -- \
    tsasr simulate mixtures --force "$data/$test_part" "$work/test/mixed"
  once clean --input "$data/$test_part" --output "$work/test/clean" -- \
    tsasr simulate mixtures --force --alone "$data/$test_part" "$work/test/clean"
fi

if begin 2 "train without mixtures"; then
  train "${systems[0]}"
fi

if begin 3 "train on mixtures"; then
  for system in "${systems[@]:1}"; do
    train "$system"
  done
fi

on_mixtures=() on_clean=()
begin 4 decode || true
for system in "${systems[@]}"; do
  IFS='|' read -r name label _ <<<"$system"
  evaluate 4 "$name" "$label"
done

if $onnx; then
  if begin 5 export; then
    once export --input "$work/model" --output "$work/onnx" -- tsasr export "$work/model" -o "$work/onnx" --force
    once export_int8 --input "$work/model" --output "$work/onnx_int8" -- \
      tsasr export "$work/model" -o "$work/onnx_int8" --force --int8
  fi
  evaluate 5 onnx "Full method, ONNX"
  evaluate 5 onnx_int8 "Full method, ONNX int8"
fi

if begin 6 tables; then
  # shellcheck disable=SC2086
  once latency --input "$work/model" --input "$work/test/clean" --output "$work/decode/latency.json" -- \
    $decode_cmd "$work/decode/log/latency.log" "$(command -v tsasr)" latency "$work/test/clean" \
    --model "$work/model" --json "$work/decode/latency.json"
  printf '\nWith another talker, by shift and ratio in %s:\n\n' "$work/RESULTS.md"
  tsasr results --title "assistant, with another talker" -o "$work/RESULTS.md" "${on_mixtures[@]}"
  printf '\nAlone:\n\n'
  tsasr results --title "assistant, alone" -o "$work/RESULTS_clean.md" "${on_clean[@]}" \
    --latency "Full method" "$work/decode/latency.json"
fi
