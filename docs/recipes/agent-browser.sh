#!/usr/bin/env bash
# writegate run --no-browser --keep-going --page-notice -- ./agent-browser.sh URL
set -euo pipefail
trap 'npx agent-browser close' EXIT

npx agent-browser open "$1"
npx agent-browser click button
npx agent-browser snapshot
echo "$(npx agent-browser get title) $(npx agent-browser get text '#status')"
