# shellcheck shell=bash
# Kaldi-style options. Set each option's default as a variable, then source this file:
#
#   nj=2            # parallel jobs
#   stop_stage=9    # last stage to run
#   . parse_options.sh
#
# `--stop-stage 3`, `--stop_stage 3` and `--stop-stage=3` all set stop_stage; "$@" keeps what follows the options.
# An option whose default is true or false takes only those. `--config FILE` holds `name=value` or `--name=value`
# lines, and the command line overrides it. Values are data: nothing in them is expanded or run.
# `--help` prints $help_message, or else the script's opening comment and its defaults.

_options_fail() {
  printf '%s: error: %s\n' "$0" "$1" >&2
  exit 1
}

# Arguments: name, value, and the place to name in an error.
_options_set() {
  local _name=${1//-/_} _given=$2
  # Capitals are left out so that the environment's variables, such as PATH, are not options.
  if [[ ! $_name =~ ^[[:lower:]][[:alnum:]_]*$ || -z ${!_name+set} ]]; then
    _options_fail "$3unknown option --$1"
  fi
  if [[ ${!_name} =~ ^(true|false)$ ]]; then
    _given=$(tr '[:upper:]' '[:lower:]' <<<"$2")
    [[ $_given =~ ^(true|false)$ ]] || _options_fail "$3--$1 takes true or false, not '$2'"
  fi
  if [[ $_name =~ ^(stage|stop_stage|nj)$ && ! $2 =~ ^(0|-?[1-9][0-9]*)$ ]]; then
    _options_fail "$3--$1 takes a whole number, not '$2'"  # bash arithmetic would evaluate anything else
  fi
  printf -v "$_name" %s "$_given"
}

_options_read_config() {
  local _text _line _number=0 _key _value
  local _setting='^[[:space:]]*(--)?([[:alnum:]_-]+)[[:space:]]*=[[:space:]]*(.*)$'
  local _double='^"([^"]*)"[[:space:]]*(#.*)?$' _single="^'([^']*)'[[:space:]]*(#.*)?$"
  [[ -r $1 && ! -d $1 ]] || _options_fail "$1: no such config file"
  _text=$(<"$1")
  _text=${_text//$'\r\n'/$'\n'}
  while IFS= read -r _line; do
    _number=$((_number + 1))
    _line=${_line#$'\xef\xbb\xbf'}
    [[ $_line =~ ^[[:space:]]*(#.*)?$ ]] && continue
    [[ $_line =~ $_setting ]] || _options_fail "$1:$_number: expected name=value"
    _key=${BASH_REMATCH[2]} _value=${BASH_REMATCH[3]}
    if [[ $_value =~ $_double || $_value =~ $_single ]]; then
      _value=${BASH_REMATCH[1]}
    elif [[ $_value == [\"\']* ]]; then
      _options_fail "$1:$_number: the quotes do not enclose the value"
    else
      _value=" $_value"
      _value=${_value%%[[:space:]]#*}
      _value=${_value%"${_value##*[![:space:]]}"}
      _value=${_value# }
    fi
    _options_set "$_key" "$_value" "$1:$_number: "
  done <<<"${_text//$'\r'/$'\n'}"
}

print_usage() {
  local _line _comment='^# ?(.*)$' _default='^([[:lower:]][[:alnum:]_]*)=[^#]*# (.*)$' _in_header=true _name
  if [[ -n ${help_message:-} ]]; then
    printf '%s\n' "$help_message"
    return
  fi
  while IFS= read -r _line && [[ $_line != .*parse_options.sh* ]]; do
    if [[ $_line == '#!'* || $_line == '# shellcheck'* ]]; then
      continue
    elif $_in_header && [[ $_line =~ $_comment ]]; then
      printf '%s\n' "${BASH_REMATCH[1]}"
    elif [[ $_line =~ $_default ]]; then
      _name=${BASH_REMATCH[1]}
      printf '  --%-12s %s [%s]\n' "${_name//_/-}" "${BASH_REMATCH[2]}" "${!_name}"
    else
      $_in_header && echo
      _in_header=false
    fi
  done <"$0"
}

_options=()
while [[ $# -gt 0 ]]; do
  case $1 in
    -h | --help) print_usage; exit 0 ;;
    --) shift; break ;;
    --*=*) _option=${1%%=*} _option_value=${1#*=}; shift ;;
    --*)
      [[ $# -ge 2 ]] || _options_fail "$1 needs a value"
      _option=$1 _option_value=$2; shift 2 ;;
    *) break ;;
  esac
  if [[ $_option == --config ]]; then
    _options_read_config "$_option_value"
    [[ -z ${config+set} ]] || config=$_option_value
  else
    _options+=("${_option#--}" "$_option_value")
  fi
done
for ((_option = 0; _option < ${#_options[@]}; _option += 2)); do
  _options_set "${_options[_option]}" "${_options[_option + 1]}" ""
done
unset _options _option _option_value
