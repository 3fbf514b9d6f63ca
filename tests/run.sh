#!/usr/bin/env bash
# Set up the environment, then run the linters and the tests. Arguments go to pytest.
set -euo pipefail
. "$(dirname "$0")/../path.sh"
cd "$TSASR_ROOT"

extras=(simulate test)
if command -v c++ >/dev/null; then
  extras+=(meeteval)
else
  echo "There is no C++ compiler to build MeetEval, so the cpWER tests are skipped."
fi
setup_env.sh "${extras[@]}"

ruff check .
ruff format --check .
mypy
shellcheck .ci/run ./*.sh egs/*/run.sh steps/*.sh tests/*.sh utils/*.sh
pytest "$@"
