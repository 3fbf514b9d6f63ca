#!/usr/bin/env bash
# The AMI Meeting Corpus; --help lists the options.
here=$(dirname "$0")
exec "$here/../../steps/meeting.sh" --config "$here/conf/run.conf" "$@"
