#!/usr/bin/env bash
# Connected digits, joined from the Free Spoken Digit Dataset; --help lists the options.
here=$(dirname "$0")
exec "$here/../../steps/transducer.sh" --config "$here/conf/run.conf" "$@"
