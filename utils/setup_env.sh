#!/usr/bin/env bash
# Install this checkout and the given extras into $TSASR_VENV, at the versions in requirements.txt.
# It does nothing if they are installed already.
#
# Usage: setup_env.sh [options] [EXTRA...]
set -euo pipefail
. "$(dirname "$0")/../path.sh"

python=""       # interpreter for a new environment; by default python3.11, or else python3
. parse_options.sh

cd "$TSASR_ROOT"
version=$({ pwd; cat pyproject.toml requirements.txt; } | cksum)
missing=()
for part in base "$@"; do
  marker=$TSASR_VENV/installed/$part
  [[ -f $marker && $(<"$marker") == "$version" ]] || missing+=("$part")
done
[[ ${#missing[@]} -gt 0 ]] || exit 0

if [[ ! -x $TSASR_VENV/bin/pip ]]; then
  [[ -n $python ]] || { python3.11 -V &>/dev/null && python=python3.11; } || python=python3
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "$0: error: Python 3.11 or later is needed; name it with --python" >&2
    exit 1
  fi
  "$python" -m venv "$TSASR_VENV"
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
