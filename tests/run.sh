#!/usr/bin/env bash
# Set up the environment, then run the linters and the tests. Arguments go to pytest.
set -euo pipefail
. "$(dirname "$0")/../path.sh"
cd "$TSASR_ROOT"

extras=(onnx recipes simulate test)
if command -v c++ >/dev/null; then
  extras+=(meeteval)
else
  echo "There is no C++ compiler to build MeetEval, so the cpWER tests are skipped."
fi
setup_env.sh "${extras[@]}"

ruff check .
ruff format --check .
mypy
mypy --explicit-package-bases local
shellcheck .ci/run ./*.sh egs/*/run.sh steps/*.sh tests/*.sh utils/*.sh
if [[ $# -gt 0 ]]; then
  exec pytest "$@"
fi
OMP_NUM_THREADS=1 pytest --numprocesses 2 --maxschedchunk 1  # the slow tests are neighbours, so deal them singly

# These two mostly wait for their schedulers, so they run side by side.
on_cluster() {
  local output status=0
  output=$(tests/cluster.sh "$1" pytest -m scheduler -p no:cacheprovider tests/utils tests/egs/test_demo.py 2>&1) || status=$?
  echo "$output"
  [[ $status -eq 0 || $status -eq 77 ]]
}
on_cluster slurm &
slurm=$!
on_cluster sge
wait "$slurm"
