#!/bin/sh
# Installs the Debian or Ubuntu packages that a job needs and that are missing.
# Usage: install-packages.sh [build|test|lint|bench|cross|fuzz|wheel|install|mpi|ssh|cpython-tests]
set -eu

unless_found() { command -v "$1" >/dev/null || echo "$2"; }

case "${1:-build}" in
build)
    packages="build-essential cmake ninja-build python3-venv python3-dev libdw-dev libelf-dev libiberty-dev
              liblzma-dev libmicrohttpd-dev libminizip-dev libpcre2-dev libsqlite3-dev libzstd-dev zlib1g-dev"
    [ "$(uname -m)" != x86_64 ] || packages="$packages libzydis-dev"
    ;;
test) packages="libcmocka-dev musl-tools libdevel-nytprof-perl git debuginfod dwz xz-utils
                libjemalloc-dev libgoogle-perftools-dev libmimalloc-dev libomp5 libtbb-dev zsh fish mandoc golang-go
                $(unless_found chromium chromium)" ;;
lint) packages="clang-format clang-tidy $(unless_found shellcheck shellcheck) $(unless_found npm npm)" ;;
bench)
    packages=$(unless_found perf linux-perf)
    ! grep -qs '^ID=ubuntu' /etc/os-release || packages=$(unless_found perf linux-tools-generic)
    ;;
cross)
    packages="qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
    [ "$(uname -m)" = x86_64 ] || packages="qemu-user gcc-x86-64-linux-gnu"
    ;;
fuzz) packages="clang libclang-rt-dev" ;;
wheel) packages=patchelf ;;
install) packages="git debootstrap" ;;
mpi) packages=openmpi-bin ;;
ssh) packages="openssh-client openssh-server" ;;
cpython-tests)
    # A Python that was built from source has its tests already.
    packages="libpython$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')-testsuite"
    ! python3 -c 'import test.test_queue' 2>/dev/null || packages=
    ;;
*)
    echo "unknown job: $1" >&2
    exit 2
    ;;
esac

if ! command -v apt-get >/dev/null; then
    echo "There is no apt here. Make sure that the like of these is installed: $packages" >&2
    exit 0
fi

set --
for package in $packages; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

echo "Installing $*"
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
