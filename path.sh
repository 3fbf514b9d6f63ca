# shellcheck shell=bash
# Source this from any folder: it puts gss, tsasr and the scripts in utils/ on PATH, and reads cmd.sh.
TSASR_ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")" && pwd)
export TSASR_ROOT
export TSASR_VENV=${TSASR_VENV:-$TSASR_ROOT/.venv}
[[ $PATH == "$TSASR_VENV/bin:$TSASR_ROOT/utils:"* ]] || export PATH=$TSASR_VENV/bin:$TSASR_ROOT/utils:$PATH
. "$TSASR_ROOT/cmd.sh"
