#!/usr/bin/env bash
# AliMeeting; --help lists the options.
here=$(dirname "$0")
exec "$here/../../steps/meeting.sh" --config "$here/conf/run.conf" "$@"
