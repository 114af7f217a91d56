#!/usr/bin/env bash
# ci.sh EXPECTED COMMAND...: fails unless COMMAND passes, and would make just the writes in the file EXPECTED.
set -euo pipefail

code=0
writegate run --no-browser --exit-code command --require-coverage -- "${@:2}" || code=$?
writegate report write-gate.json --junit --out write-gate.xml
writegate report write-gate.json --markdown >>"${GITHUB_STEP_SUMMARY:-write-gate.md}"
[ $code = 0 ] || exit $code

# Sorted, since parallel tests write in no fixed order.
jq -r '.writes[] | select(.kind == "work") | .signature' write-gate.json | sort | diff <(sort "$1") -
