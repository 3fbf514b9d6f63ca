#!/usr/bin/env bash
# The pipeline of every meeting recipe: compare close-talk microphones, one distant microphone, and GSS.
# Stages: 0 environment, 1 prepare, 2 diarize, 3 separate, 4 decode, 5 score, 6 ablations, 7 table and report;
# with --train true, 8 training data, 9 train, 10 test the trained model.
#
# Usage: egs/NAME/run.sh --corpus DIR [options]
set -euo pipefail
. "$(dirname "$0")/../path.sh"

corpus=""                           # the corpus's folder
part=""                             # of the corpus
work=""                             # folder for all that is written; by default, egs/NAME/work/PART
stage=0                             # first stage to run
stop_stage=10                       # last stage to run
nj=1                                # parallel jobs
diarizer=oracle                     # also spatial, clustering or an RTTM file; several, with commas between
crop=false                          # diarize only from a recording's first true turn to its last
best_channels=""                    # microphones that GSS keeps in each window; by default, all
tolerance=3                         # seconds by which a recording's files may differ in length
asr=tsasr                           # the recogniser: tsasr or icefall
model=nvidia/parakeet-tdt-0.6b-v3   # for tsasr: a hub name or a folder
language=en                         # for tsasr
icefall=""                          # for icefall: its checkout
icefall_python=""                   # for icefall: the interpreter that has k2
checkpoint=""                       # for icefall: pretrained.pt
lang_dir=""                         # for icefall: the folder with bpe.model
metric=wer                          # wer, cer or tcpwer
rules=""                            # of scoring: a folder under local/, english or none; by default, the corpus's
ablations=false                     # also run GSS with each of the next two lists
ablate_channels="2 4 8"             # numbers of microphones
ablate_iterations="1 2 4 10 20"     # numbers of EM iterations
report=""                           # the recording that report.html shows; by default, the first
train=false                         # also train a Conformer on close-talk, reverberated, distant and GSS audio
train_part=train                    # of the corpus
train_config=""                     # by default, egs/ami/conf/train.toml
processes=1                         # of training; one for each GPU
recipe=""                           # the name under egs/ and local/
. parse_options.sh
. stages.sh
[[ $# -eq 0 && -n $recipe ]] || { print_usage >&2; exit 1; }

[[ $stage -gt 1 || $stop_stage -lt 1 || -d $corpus ]] || fail "--corpus must name the corpus's folder, not '$corpus'"
[[ $asr =~ ^(tsasr|icefall)$ ]] || fail "--asr is tsasr or icefall, not '$asr'"
[[ $metric =~ ^(wer|cer|tcpwer)$ ]] || fail "--metric is wer, cer or tcpwer, not '$metric'"
[[ "$ablate_channels $ablate_iterations" =~ ^[0-9\ ]*$ ]] || fail "the ablations take lists of numbers, such as '2 4 8'"
[[ $rules =~ ^(english|none)$ ]] || rules=$TSASR_ROOT/local/${rules:-$recipe}/scoring.py
[[ $rules != /* || -f $rules ]] || fail "--rules: there is no $rules"
diarizers=("$diarizer")
[[ -f $diarizer ]] || IFS=, read -ra diarizers <<<"$diarizer"
names=() choices=()  # of the diarizers other than the oracle, which always runs
for choice in "${diarizers[@]}"; do
  case $choice in
    oracle) continue ;;
    spatial | clustering) names+=("$choice") ;;
    *) [[ -f $choice ]] || fail "--diarizer: '$choice' is not oracle, spatial, clustering or a file"
       names+=("rttm$((${#names[@]} + 1))") ;;
  esac
  choices+=("$choice")
done
work=${work:-$TSASR_ROOT/egs/$recipe/work/$part}
make_work
steps=$TSASR_ROOT/steps data=$work/data

# Arguments: a name, a part of the corpus, and the folder for its data directories.
prepare() {
  once "$1" --input "$corpus" --input "$TSASR_ROOT/local/$recipe/prepare.py" --output "$3" -- \
    "$steps/prepare.sh" --tolerance "$tolerance" "$recipe" "$corpus" "$2" "$3"
}

# Arguments: a name, a data directory, and more options of 'gss enhance cuts'.
separate() {
  once "separate_$1" --input "$2" --output "$work/audio/$1" -- "$steps/separate.sh" --nj "$nj" "$2" "$work/audio/$1" \
    --duration-tolerance "$tolerance" ${best_channels:+--best-channels "$best_channels"} "${@:3}"
}

# Arguments: a name, a data directory, and the channel to decode if the segments have several.
decode() {
  local out=$work/decode/$1
  if [[ $asr == icefall ]]; then
    once "decode_$1" --input "$2" --input "${checkpoint:-$2}" --output "$out/text" -- "$steps/decode_icefall.sh" \
      --nj "$nj" --icefall "$icefall" --python "$icefall_python" --checkpoint "$checkpoint" --lang-dir "$lang_dir" "$2" "$out"
  else
    once "decode_$1" --input "$2" --input "$model" --output "$out/text" -- "$steps/decode.sh" \
      --nj "$nj" "$2" "$out" --model "$model" --language "$language" --duration-tolerance "$tolerance" ${3:+--channels "$3"}
  fi
}

# Arguments: a name, the reference's data directory, and that of the segments if a diarizer found them.
score() {
  local out=$work/decode/$1 by=$2/utt2group own=$metric
  [[ -z ${3:-} || $metric == tcpwer ]] || own=cp$metric
  [[ $own == [wc]er ]] || by=$2/reco2group
  once "score_$1" --input "$2" --input "$out/text" --input "$rules" --output "$out" -- \
    "$steps/score.sh" --by "$by" ${3:+--segments "$3"} "$2" "$out" --metric "$own" --normalize "$rules"
}

if begin 0 environment; then
  extras=(recipes)
  [[ $metric != tcpwer && ${#names[@]} -eq 0 ]] || extras+=(meeteval)
  setup_env.sh "${extras[@]}"
  [[ $asr != tsasr ]] || tsasr download "$model" >/dev/null
fi

if begin 1 prepare; then
  prepare prepare "$part" "$data"
fi

if [[ ${#names[@]} -gt 0 ]] && begin 2 diarize; then
  for index in "${!names[@]}"; do
    out=$work/turns/${names[index]}
    once "diarize_${names[index]}" --input "$data/array" --input "${choices[index]}" --output "$out" -- "$steps/diarize.sh" \
      --nj "$nj" --diarizer "${choices[index]}" --crop "$crop" --tolerance "$tolerance" "$data/array" "$out"
  done
fi

if begin 3 separate; then
  separate gss "$data/array"
  for index in "${!names[@]}"; do
    separate "${names[index]}_gss" "$work/turns/${names[index]}"
  done
fi

if begin 4 decode; then
  decode close "$data/close"
  decode distant "$data/distant"
  decode gss "$work/audio/gss"
  for index in "${!names[@]}"; do
    decode "${names[index]}_distant" "$work/turns/${names[index]}" 0
    decode "${names[index]}_gss" "$work/audio/${names[index]}_gss"
  done
fi

if begin 5 score; then
  score close "$data/close"
  score distant "$data/distant"
  score gss "$data/array"
  for system in ${names[0]:+distant gss}; do
    # The oracle's words again, under the metric of the diarizers.
    mkdir -p "$work/decode/oracle_$system"
    for file in "$work/decode/$system"/{text,*.history}; do
      [[ $file == */score.history ]] || cp -p "$file" "$work/decode/oracle_$system"
    done
    score "oracle_$system" "$data/array" "$data/array"
    for name in "${names[@]}"; do
      score "${name}_$system" "$data/array" "$work/turns/$name"
    done
  done
fi

# Arguments: a name, the axis of its plot, the option of 'gss enhance cuts', and its values.
ablate() {
  local value
  for value in $4; do
    results+=(--ablation "$2" "$value" "$work/decode/$1$value")
    if [[ $stage -le 6 && 6 -le $stop_stage ]]; then
      separate "$1$value" "$data/array" "$3" "$value"
      decode "$1$value" "$work/audio/$1$value"
      score "$1$value" "$data/array"
    fi
  done
}

results=(--system close Close-talk "$work/decode/close" --system distant "One distant microphone" "$work/decode/distant"
  --system gss GSS "$work/decode/gss")
[[ ${#names[@]} -eq 0 ]] || results+=(--diarizer oracle "$data/array" "$work/decode"/oracle_{distant,gss})
for index in "${!names[@]}"; do
  results+=(--diarizer "${choices[index]##*/}" "$work/turns/${names[index]}" "$work/decode/${names[index]}"_{distant,gss})
done
if $ablations; then
  begin 6 ablations || true
  ablate channels Microphones --best-channels "$ablate_channels"
  ablate iterations "EM iterations" --bss-iterations "$ablate_iterations"
fi

if begin 7 "table and report"; then
  once report --input "$work/audio/gss" --input "$work/decode/gss" --output "$work/report.html" -- \
    tsasr report "$data/array" "$work/audio/gss" "$work/decode/gss/text" -o "$work/report.html" \
    --metric "$metric" --normalize "$rules" --duration-tolerance "$tolerance" ${report:+--recording-id "$report"}
  published=$TSASR_ROOT/egs/$recipe/conf/published.txt
  [[ ! -f $published ]] || results+=(--published "$published")
  echo
  tsasr results --title "$recipe, $part" -o "$work/RESULTS.md" "${results[@]}"
fi

$train || exit 0
training=$work/train_data train_config=${train_config:-$TSASR_ROOT/egs/ami/conf/train.toml}

if begin 8 "training data"; then
  [[ -d $corpus ]] || fail "--corpus must name the corpus's folder, not '$corpus'"
  prepare prepare_train "$train_part" "$training"
  separate train "$training/array"
fi

if begin 9 train; then
  once train --input "$training" --input "$work/audio/train" --input "$train_config" --output "$work/model" -- \
    "$steps/train.sh" --processes "$processes" "$train_config" "$work/model" "$training"/{close,distant} \
    "$work/audio/train" --reverberate "$training/close" --duration-tolerance "$tolerance"
fi

if begin 10 "test the trained model"; then
  asr=tsasr model=$work/model
  decode trained_close "$data/close"
  decode trained_distant "$data/distant"
  decode trained_gss "$work/audio/gss"
  score trained_close "$data/close"
  score trained_distant "$data/distant"
  score trained_gss "$data/array"
  echo
  tsasr results --title "$recipe, $part, trained on $train_part" -o "$work/RESULTS-trained.md" \
    --system close Close-talk "$work/decode/trained_close" \
    --system distant "One distant microphone" "$work/decode/trained_distant" --system gss GSS "$work/decode/trained_gss"
fi
