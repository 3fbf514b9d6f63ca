#!/usr/bin/env bash
# An adapter for each speaker, by each method. The adapters end up in WORK/adapters/METHOD.
# Stages: 0 environment, 1 prepare, 2 adapt, 3 decode, 4 tables.
#
# Usage: egs/personalize/run.sh --corpus DIR [options]
set -euo pipefail
. "$(dirname "$0")/../../path.sh"

corpus=""                 # the corpus's folder; with --source own, a data directory
source=speechocean762     # also torgo or own
part="test"               # of speechocean762; choose settings on train
work=""                   # folder for all that is written; by default, egs/personalize/work/SOURCE
stage=0                   # first stage to run
stop_stage=4              # last stage to run
nj=1                      # parallel jobs of adaptation and of decoding
model=""                  # a folder from 'tsasr train'; by default, Parakeet
language=en               # or "" for none
speakers=""               # a file that lists the speakers to use; by default, all
enrol=15                  # each speaker's first so many utterances train, and the rest test
test=""                   # a data directory to test on instead
methods="residual share"  # those of 'tsasr adapt --method', and share, unsupervised or kl; or all
curve=""                  # smaller numbers of utterances to train on too, such as '4 8'
normalize=english         # or none
. parse_options.sh
. stages.sh
[[ $# -eq 0 ]] || { print_usage >&2; exit 1; }

all="residual share unsupervised kl embedding bases codes ivector ivector-informative lhuc pooling svd additive"
all+=" multiplicative linear full"
[[ $source =~ ^(speechocean762|torgo|own)$ ]] || fail "--source is speechocean762, torgo or own, not '$source'"
[[ $stage -gt 1 || $stop_stage -lt 1 || -d $corpus ]] || fail "--corpus must name the corpus's folder, not '$corpus'"
read -ra chosen <<<"${methods/#all/$all}"
read -ra counts <<<"$enrol $curve"
for method in "${chosen[@]}"; do
  [[ " $all " == *" $method "* ]] || fail "--methods takes $all; not '$method'"
done
for count in "${counts[@]}"; do
  [[ $count =~ ^[1-9][0-9]*$ && $count -ge 2 && $count -le $enrol ]] ||
    fail "--enrol and --curve take numbers of 2 or more, and none above --enrol; not '$count'"
done
work=${work:-$TSASR_ROOT/egs/personalize/work/$source}
make_work
steps=$TSASR_ROOT/steps data=$work/data
common=(${language:+--language "$language"}) model_input=()
[[ ! -d $model ]] || model_input=(--input "$model")

if begin 0 environment; then
  setup_env.sh recipes
fi

if begin 1 prepare; then
  whole=$corpus
  [[ $source != speechocean762 ]] || whole=$corpus/$part
  if [[ $source == torgo ]]; then
    whole=$data/torgo prepare=$TSASR_ROOT/local/torgo/prepare.py
    once prepare --input "$corpus" --input "$prepare" --output "$whole" -- "$prepare" -- "$corpus" "$whole"
  fi
  # Arguments: a name, its source, and options of 'tsasr data subset'.
  subset() {
    once "data_$1" --input "$2" ${speakers:+--input "$speakers"} --output "$data/$1" -- \
      tsasr data subset --force "$2" "$data/$1" "${@:3}"
  }
  subset all "$whole" ${speakers:+--speakers "$speakers"}
  for count in "${counts[@]}"; do
    subset "enrol_$count" "$data/all" --per-speaker "$count"
  done
  if [[ -n $test ]]; then
    subset test "$test" ${speakers:+--speakers "$speakers"}
  else
    subset test "$data/all" --per-speaker "$enrol" --invert
  fi
fi

# Arguments: a folder's name, a method and a count.
adapt() {
  local options=(--method "$2") share=false
  case $2 in
    share) options=() share=true ;;
    unsupervised) options=(--unsupervised) ;;
    kl) options=(--kl 0.3) ;;
    embedding | bases | codes | ivector*) share=true ;;
  esac
  once "adapt_$1" --input "$data/enrol_$3" "${model_input[@]}" --output "$work/adapters/$1" -- \
    "$steps/adapt.sh" --nj "$nj" --model "$model" --share "$share" "$data/enrol_$3" "$work/adapters/$1" \
    --cache "$work/cache" --force "${common[@]}" "${options[@]}"
}

# Arguments: a folder's name, a label, a count, and an adapter or none. It decodes in stage 3, and adds its row.
evaluate() {
  rows+=(--system "$2" "$3" "$work/decode/$1/text" "${4:--}")
  [[ $stage -le 3 && 3 -le $stop_stage ]] || return 0
  once "decode_$1" --input "$data/test" "${model_input[@]}" ${4:+--input "$4"} --output "$work/decode/$1/text" -- \
    "$steps/decode.sh" --nj "$nj" "$data/test" "$work/decode/$1" ${model:+--model "$model"} "${common[@]}" ${4:+--adapter "$4"}
}

systems=()
for count in "${counts[@]}"; do
  for method in "${chosen[@]}"; do
    name=${method}_$count
    systems+=("${name%_"$enrol"} $method $count")
  done
done

if begin 2 adapt; then
  for system in "${systems[@]}"; do
    read -r name method count <<<"$system"
    adapt "$name" "$method" "$count"
  done
fi

rows=()
begin 3 decode || true
evaluate base "base model" 0
for system in "${systems[@]}"; do
  read -r name method count <<<"$system"
  [[ $method != share ]] ||
    evaluate "${name}_alone" "shared adapter alone" "$count" "$work/adapters/$name/shared/everyone.safetensors"
  evaluate "$name" "$method" "$count" "$work/adapters/$name"
done

if begin 4 tables; then
  echo
  tsasr adapters table "$data/test" --title "personalize, $source" -o "$work/RESULTS.md" --normalize "$normalize" "${rows[@]}"
  if [[ " ${chosen[*]} " == *" embedding "* && -f $data/test/spk2age && -f $data/test/spk2gender ]]; then
    echo
    tsasr adapters plot "$work/adapters/embedding" "$data/test" -o "$work/embeddings.png" | tee -a "$work/RESULTS.md"
  fi
fi
