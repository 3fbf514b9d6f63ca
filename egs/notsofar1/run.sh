#!/usr/bin/env bash
# NOTSOFAR-1's multi-channel track; --help lists the options.
here=$(dirname "$0")
exec "$here/../../steps/meeting.sh" --config "$here/conf/run.conf" "$@"
