# shellcheck shell=bash
# How the steps run their jobs. Each takes Kaldi's arguments: [options] [JOB=1:N] LOG COMMAND...
# run.py runs them on this machine; for example, "run.py --max-jobs-run 4".
export gss_cmd="run.py"
export train_cmd="run.py"
export decode_cmd="run.py"
