#!/bin/sh
# Installs every supported CPython from conda-forge, each in a folder under the given one. Intel's ITT
# library and an old glibc go beside that one.
set -eu

root=$1
installer=$(command -v micromamba || command -v mamba || command -v conda || true)
if [ -z "$installer" ]; then
    echo "Without micromamba, mamba or conda, the tests of other Python versions are skipped." >&2
    exit 0
fi

create() {
    prefix=$root/$1
    shift
    "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
}

for version in 3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.14t 3.15; do
    [ ! -x "$root/$version/bin/python" ] || continue
    echo "Installing Python $version"
    case $version in
    *t) set -- "python=${version%t}" python-freethreading ;;
    *) set -- "python=$version" ;;
    esac
    create "$version" "$@"
done

# conda-forge has all of these only for x86-64.
for version in 2.6 2.7 3.5 3.6 3.7; do
    [ ! -x "$root/$version/bin/python" ] || continue
    package=python=$version
    if [ "$version" = 2.6 ]; then
        [ "$(uname -m)" = x86_64 ] || continue
        # It depends on a pip that the channel lacks, and runs without its dependencies.
        package=https://conda.anaconda.org/conda-forge/linux-64/python-2.6.9-0.tar.bz2
    fi
    echo "Installing Python $version"
    create "$version" "$package" || echo "Python $version could not be installed." >&2
done

[ -f "$root/../ittapi/lib/libittnotify.a" ] || [ "$(uname -m)" != x86_64 ] || create ../ittapi --no-deps ittapi-static

# The oldest glibc that the agent supports, to build and run programs with.
if [ ! -d "$root/../glibc-2.28" ]; then
    echo "Installing glibc 2.28"
    if [ "$(uname -m)" = x86_64 ]; then
        create ../glibc-2.28 --no-deps sysroot_linux-64=2.28
    else
        create ../glibc-2.28 --no-deps sysroot_linux-aarch64=2.28
    fi
fi
