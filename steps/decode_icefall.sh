#!/usr/bin/env bash
# Transcribe a data directory into OUT/text with egs/ami/ASR/pruned_transducer_stateless7 of an icefall checkout.
#
# Usage: decode_icefall.sh --icefall DIR --checkpoint FILE --lang-dir DIR [options] DATA OUT [options of decode.py]
set -euo pipefail
. "$(dirname "$0")/../path.sh"
. history.sh

icefall=""        # the checkout
checkpoint=""     # pretrained.pt from its export.py, or one epoch's file
lang_dir=""       # the folder with bpe.model
python=""         # the interpreter that has k2 and icefall's requirements
channel=""        # of the audio; by default, each segment's first
nj=1              # parallel jobs
cmd=$decode_cmd   # job runner
. parse_options.sh
. stages.sh
[[ $# -ge 2 ]] || { print_usage >&2; exit 1; }
data=$1 out=$2
shift 2

decode=$icefall/egs/ami/ASR/pruned_transducer_stateless7/decode.py
[[ -f $decode ]] || fail "--icefall must name a checkout of icefall; there is no $decode"
[[ -f $checkpoint ]] || fail "--checkpoint '$checkpoint': no such file"
[[ -f $lang_dir/bpe.model ]] || fail "--lang-dir '$lang_dir': has no bpe.model"
command -v "$python" >/dev/null || fail "name the Python that has k2 and icefall's requirements; '$python' is none"

# decode.py writes beside its checkpoint, so each job gets a folder with a link to it.
rm -rf "$out/split" "$out"/log/decode.*.log
gss utils split "$nj" "$data" "$out/split"
for job in $(seq "$nj"); do
  tsasr data export-icefall "$out/split/cuts.$job.jsonl.gz" "$out/split/$job" ${channel:+--channel "$channel"}
  ln -s "$(realpath "$checkpoint")" "$out/split/$job/epoch-1.pt"
done
$cmd JOB=1:"$nj" "$out/log/decode.JOB.log" env PYTHONPATH="$icefall" "$(command -v "$python")" "$decode" \
  --exp-dir "$out/split/JOB" --manifest-dir "$out/split/JOB" --lang-dir "$lang_dir" \
  --epoch 1 --avg 1 --use-averaged-model false --on-the-fly-feats true --num-workers 0 --max-duration 500 \
  --decoding-method fast_beam_search --beam 4 --max-contexts 4 --max-states 8 "$@"
tsasr data import-icefall "$out"/split/*/*/recogs-test_gss-*.txt >"$out/split/all"
record_history decode "$data" "$out" "$out"/log/decode.*.log
mv "$out/split/all" "$out/text"
