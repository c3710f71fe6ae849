#!/bin/sh
# Installs Chromium for the pages' tests, unless it is on PATH, where browser.py looks.
set -eu

if command -v chromium >/dev/null || command -v chromium-browser >/dev/null; then exit 0; fi

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq
    apt-get install -qq --no-install-recommends chromium fonts-dejavu-core
else
    echo "The pages' tests need Chromium: install it, and put chromium on PATH." >&2
    exit 1
fi
