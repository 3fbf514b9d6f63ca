#!/usr/bin/env bash
# The pipeline of every recipe that trains a Conformer transducer. The model ends up in WORK/model.
# Stages: 0 environment, 1 prepare, 2 train, 3 decode, 4 export, 5 ablation, 6 tables.
#
# Usage: egs/NAME/run.sh --corpus DIR [options]
set -euo pipefail
. "$(dirname "$0")/../path.sh"

corpus=""                 # the corpus's folder
work=""                   # folder for all that is written; by default, egs/NAME/work/SIZE
stage=0                   # first stage to run
stop_stage=6              # last stage to run
nj=1                      # parallel jobs of decoding
processes=1               # of training; one for each GPU
size=tiny                 # tiny, S, M or L
modes=both                # both, full or streaming
train_config=""           # by default, egs/NAME/conf/train.toml
set=""                    # changes to it, with spaces between, such as 'training.epochs=3 model.chunk=4'
loss=auto                 # k2 or native; auto is k2 on a GPU that has it
search=greedy             # also beam or fast_beam
train_parts=train         # of the corpus, with spaces between
valid_part=dev            # whose loss is logged after each epoch
test_parts="test"         # that are decoded
onnx=true                 # export the model, and decode with sherpa-onnx too
ablations=false           # also train each mode alone, and both without distillation
recipe=""                 # the name under egs/
source=""                 # the name under local/
. parse_options.sh
. stages.sh
[[ $# -eq 0 && -n $recipe && -n $source ]] || { print_usage >&2; exit 1; }

[[ $stage -gt 1 || $stop_stage -lt 1 || -d $corpus ]] || fail "--corpus must name the corpus's folder, not '$corpus'"
[[ $modes =~ ^(both|full|streaming)$ ]] || fail "--modes is both, full or streaming, not '$modes'"
[[ $size =~ ^(tiny|S|M|L)$ ]] || fail "--size is tiny, S, M or L, not '$size'"
! $ablations || [[ $modes == both ]] || fail "--ablations needs --modes both"
train_config=${train_config:-$TSASR_ROOT/egs/$recipe/conf/train.toml}
work=${work:-$TSASR_ROOT/egs/$recipe/work/$size}
make_work
steps=$TSASR_ROOT/steps data=$work/data
read -ra trained_on <<<"$train_parts"
read -ra tested_on <<<"$test_parts"
read -ra changes <<<"$set"
[[ ${#trained_on[@]} -gt 0 && ${#tested_on[@]} -gt 0 ]] || fail "--train-parts and --test-parts each need a part"

# Arguments: a model's name, its modes, and more changes to the config.
train() {
  local name=$1 options=() change own=()
  [[ $2 == both ]] || own=("model.modes=['$2']" losses.distillation=0)
  for change in "model.size=$size" ${changes[@]+"${changes[@]}"} ${own[@]+"${own[@]}"} "${@:3}"; do
    options+=(--set "$change")
  done
  once "train_$name" --input "$data" --input "$train_config" --output "$work/$name" -- "$steps/train.sh" \
    --processes "$processes" "$train_config" "$work/$name" "${trained_on[@]/#/"$data/"}" --valid "$data/$valid_part" \
    --loss "$loss" "${options[@]}"
}

# Arguments: a stage's number, a model's name, its modes, and its label. It decodes in that stage, and adds its rows.
evaluate() {
  local model=$work/$2 mode part name key options
  for mode in ${3/both/full streaming}; do
    options=(--search "$search")
    [[ $mode == full ]] || options+=(--stream)
    [[ $search != fast_beam || ($mode == full && $2 != onnx*) ]] || options[1]=beam
    for part in "${tested_on[@]}"; do
      name=$2_${mode}_$part key=-
      [[ $2 != model ]] || key=${size}_$3_${mode}_$part
      results+=(--system "$key" "$4, ${mode/full/full context}, $part" "$work/decode/$name")
      [[ $stage -le $1 && $1 -le $stop_stage ]] || continue
      once "decode_$name" --input "$data/$part" --input "$model" --output "$work/decode/$name/text" -- \
        "$steps/decode.sh" --nj "$nj" "$data/$part" "$work/decode/$name" --model "$model" "${options[@]}"
      once "score_$name" --input "$work/decode/$name/text" --output "$work/decode/$name" -- \
        "$steps/score.sh" "$data/$part" "$work/decode/$name" --normalize none
    done
  done
}

if begin 0 environment; then
  extras=()
  ! $onnx || extras=(onnx)
  setup_env.sh ${extras[@]+"${extras[@]}"}
fi

if begin 1 prepare; then
  prepare=$TSASR_ROOT/local/$source/prepare.py
  once prepare --input "$corpus" --input "$prepare" --output "$data" -- \
    "$prepare" -- "$corpus" "$data" "${trained_on[@]}" "$valid_part" "${tested_on[@]}"
fi

if begin 2 train; then
  train model "$modes"
fi

results=()
begin 3 decode || true
evaluate 3 model "$modes" Model

if $onnx; then
  mode=${modes/both/streaming}
  if begin 4 export; then
    once export --input "$work/model" --output "$work/onnx" -- tsasr export "$work/model" -o "$work/onnx" --force
    once export_int8 --input "$work/model" --output "$work/onnx_int8" -- \
      tsasr export "$work/model" -o "$work/onnx_int8" --force --int8
  fi
  evaluate 4 onnx "$mode" sherpa-onnx
  evaluate 4 onnx_int8 "$mode" "sherpa-onnx int8"
fi

if $ablations; then
  if begin 5 ablation; then
    train only_full full
    train only_streaming streaming
    train joint both losses.distillation=0
  fi
  evaluate 5 only_full full Separate
  evaluate 5 only_streaming streaming Separate
  evaluate 5 joint both "Joint without distillation"
fi

if begin 6 tables; then
  streams=()
  [[ $modes == full ]] || streams=(model)
  ! $ablations || streams+=(only_streaming joint)
  for name in ${streams[@]+"${streams[@]}"}; do
    # shellcheck disable=SC2086
    once "latency_$name" --input "$work/$name" --input "$data/${tested_on[0]}" --output "$work/decode/$name.json" -- \
      $decode_cmd "$work/decode/log/latency_$name.log" "$(command -v tsasr)" latency "$data/${tested_on[0]}" \
      --model "$work/$name" --json "$work/decode/$name.json"
    results+=(--latency "$name" "$work/decode/$name.json")
  done
  published=$TSASR_ROOT/egs/$recipe/conf/published.txt
  [[ ! -f $published ]] || results+=(--published "$published")
  echo
  tsasr results --title "$recipe, $size" -o "$work/RESULTS.md" "${results[@]}"
fi
