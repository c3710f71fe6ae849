#!/bin/sh
# Installs an MQTT broker and an RTSP server for the door's tests, unless they are in one of the
# places where equipment.py looks.
set -eu
cd "$(dirname "$0")/../.."

is_installed() {
    command -v "$1" >/dev/null || [ -x "/usr/sbin/$1" ] ||
        [ -x ".cache/$1/bin/$1" ] || [ -x ".cache/$1/sbin/$1" ]
}

if ! is_installed mosquitto && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq
    apt-get install -qq --no-install-recommends mosquitto
fi

for program in mosquitto mediamtx; do
    if is_installed $program; then continue; fi
    if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
        echo "The door's tests need $program: put it, or micromamba, on PATH." >&2
        exit 1
    fi
    "$conda" create --yes --quiet --prefix "$PWD/.cache/$program" \
        --override-channels --channel conda-forge $program
done
