#!/bin/sh
# Installs every supported CPython from conda-forge, each in a folder under the given one.
set -eu

root=$1
installer=$(command -v micromamba || command -v mamba || command -v conda || true)
if [ -z "$installer" ]; then
    echo "Without micromamba, mamba or conda, the tests of other Python versions are skipped." >&2
    exit 0
fi

for version in 3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.14t 3.15; do
    [ ! -x "$root/$version/bin/python" ] || continue
    echo "Installing Python $version"
    case $version in
    *t) set -- "python=${version%t}" python-freethreading ;;
    *) set -- "python=$version" ;;
    esac
    "$installer" create --quiet --yes --prefix "$root/$version" --override-channels --channel conda-forge "$@" >/dev/null
done
