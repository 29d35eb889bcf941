#!/bin/sh
# Builds plait for the other architecture, and runs its unit tests under QEMU. Debian's libraries for that
# architecture are unpacked into the folder, so the system's own packages stay as they are.
# Usage: test-cross.sh FOLDER CMAKE-OPTION…
set -eu

mkdir -p "$1"
folder=$(realpath "$1")
root=$folder/root
shift
if [ "$(uname -m)" = x86_64 ]; then
    machine=aarch64 debian=arm64 decoder=
else
    machine=x86_64 debian=amd64 decoder=libzydis-dev
fi

apt_for_it() {
    apt-get -qq -o APT::Architecture=$debian -o APT::Architectures::=$debian -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State="$folder/apt" -o Dir::State::status="$folder/apt/status" -o Dir::Cache="$folder/apt" "$@"
}

if [ ! -e "$root/ready" ]; then
    mkdir -p "$folder/apt/lists/partial" "$folder/apt/archives/partial"
    touch "$folder/apt/status"
    apt_for_it update || true # a source that is for one architecture only is no matter
    apt_for_it install --download-only --no-install-recommends -y libc6-dev libcmocka-dev libdw-dev libelf-dev \
        libiberty-dev liblzma-dev libmicrohttpd-dev libminizip-dev libpcre2-dev libsqlite3-dev libzstd-dev \
        zlib1g-dev $decoder
    for package in "$folder"/apt/archives/lib*.deb "$folder"/apt/archives/zlib*.deb; do
        dpkg-deb --extract "$package" "$root"
    done
    find "$root" -lname '/*' -exec sh -c 'ln -sfn "$0$(readlink "$1")" "$1"' "$root" {} \;
    [ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
    [ -e "$root/lib64" ] || ln -s usr/lib64 "$root/lib64"
    touch "$root/ready"
fi

cmake "$@" -B "$folder/build" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=$machine \
    -DCMAKE_C_COMPILER=$machine-linux-gnu-gcc -DCMAKE_SYSROOT="$root" -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-$machine;-L;$root" -DPLAIT_UNIT_TESTS=ON
cmake --build "$folder/build"
ctest --test-dir "$folder/build" --tests-regex '^test_' --output-on-failure

if $machine-linux-gnu-objdump -T "$folder"/build/lib/plait/*.so | grep -E 'GLIBC_2\.(29|[3-9][0-9])'; then
    echo "The agent for $machine needs a glibc newer than 2.28." >&2
    exit 1
fi
for view in hotspots ranges waits memory; do
    build/release/bin/plait report $view tests/formats/1.plait --format json >"$folder/expected.json"
    qemu-$machine -L "$root" "$folder/build/bin/plait" report $view tests/formats/1.plait --format json |
        cmp - "$folder/expected.json"
done
