# shellcheck shell=bash
# How the steps run their jobs. Each takes Kaldi's arguments: [options] [JOB=1:N] LOG COMMAND...
#
#   This machine    "run.py"        or "run.py --gpu 1"
#   Slurm           "run.py --scheduler slurm --mem 8G --num-threads 4 --config /path/to/slurm.conf"
#   Grid Engine     "run.py --scheduler sge --mem 8G --num-threads 4"
#   Kaldi's own     "/path/to/kaldi/egs/wsj/s5/utils/queue.pl --mem 8G", or its run.pl or slurm.pl
#
# docs/cluster.md has the options, and the config file for a partition and an account.
export gss_cmd="run.py"
export train_cmd="run.py"
export decode_cmd="run.py"
