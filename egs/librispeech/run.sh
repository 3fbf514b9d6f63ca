#!/usr/bin/env bash
# LibriSpeech; --help lists the options.
here=$(dirname "$0")
exec "$here/../../steps/transducer.sh" --config "$here/conf/run.conf" "$@"
