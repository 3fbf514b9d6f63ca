#!/usr/bin/env bash
# Install this checkout and the given extras into $TSASR_VENV, at the versions in requirements.txt.
# It does nothing if they are installed already.
#
# Usage: setup_env.sh [options] [EXTRA...]
set -euo pipefail
. "$(dirname "$0")/../path.sh"

python=""       # interpreter for a new environment; by default the one that .python-version names, or else python3
. parse_options.sh

cd "$TSASR_ROOT"
version=$({ pwd; cat .python-version pyproject.toml requirements.txt; } | cksum)
missing=()
for part in base "$@"; do
  marker=$TSASR_VENV/installed/$part
  [[ -f $marker && $(<"$marker") == "$version" ]] || missing+=("$part")
done
[[ ${#missing[@]} -gt 0 ]] || exit 0

wanted=$(<.python-version)
is_recent() { "$1" -c 'import sys; sys.exit(sys.version_info < tuple(map(int, sys.argv[1].split("."))))' "$wanted"; }
if [[ ! -x $TSASR_VENV/bin/pip ]]; then
  [[ -n $python ]] || { "python$wanted" -V &>/dev/null && python=python$wanted; } || python=python3
  is_recent "$python" || { echo "$0: error: Python $wanted is needed; name it with --python" >&2; exit 1; }
  "$python" -m venv "$TSASR_VENV"
elif ! is_recent "$TSASR_VENV/bin/python"; then
  echo "$0: error: $TSASR_VENV has a Python older than $wanted; delete that folder, and run this again" >&2
  exit 1
fi

log=$TSASR_VENV/install.log
echo "Installing into $TSASR_VENV; pip's output is in $log"
install() { "$TSASR_VENV/bin/python" -m pip install --disable-pip-version-check "$@" >>"$log" 2>&1; }

# On Linux, the usual torch brings gigabytes of CUDA libraries. Without a GPU, look for a CPU build: first where pip
# is set to look, then on PyTorch's own index. If neither has one, the usual torch comes with the rest.
if [[ $(uname) == Linux ]] && ! nvidia-smi -L &>/dev/null; then
  cpu_torch=$(grep '^torch==' requirements.txt)+cpu
  install --no-deps "$cpu_torch" ||
    install --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu "$cpu_torch" || true
fi

extras=$(IFS=,; echo "$*")
if ! install --constraint requirements.txt --editable ".${extras:+[$extras]}"; then
  tail -n 20 "$log" >&2
  echo "$0: error: the installation failed; see $log" >&2
  exit 1
fi
mkdir -p "$TSASR_VENV/installed"
for part in "${missing[@]}"; do
  echo "$version" >"$TSASR_VENV/installed/$part"
done
