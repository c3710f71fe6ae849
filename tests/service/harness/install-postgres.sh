#!/bin/sh
# Installs PostgreSQL for the tests, unless it is in one of the places where postgres.py looks.
set -eu
cd "$(dirname "$0")/../.."

for initdb in "$(command -v initdb || true)" /usr/lib/postgresql/*/bin/initdb .cache/postgres/bin/initdb
do
    if [ -x "$initdb" ]; then exit 0; fi
done

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq
    apt-get install -qq --no-install-recommends postgresql
elif conda=$(command -v micromamba || command -v mamba || command -v conda); then
    "$conda" create --yes --quiet --prefix "$PWD/.cache/postgres" \
        --override-channels --channel conda-forge postgresql
else
    echo "The server's tests need PostgreSQL: install it, and put initdb on PATH." >&2
    exit 1
fi
