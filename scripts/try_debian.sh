#!/usr/bin/env bash
# Builds a fresh clone of HEAD in a root of one release of Debian, and has the program do its main
# job there. Then does so with the .deb, in a root that has only what the package asks for.
# Usage, as root: scripts/try_debian.sh SUITE DIRECTORY. The roots stay in DIRECTORY/SUITE, for
# the next run.
set -euo pipefail
suite=${1:?give a suite, such as bookworm or trixie}
roots=$(realpath -m "${2:?give a directory for the roots}/$suite")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/install.sh
. scripts/install.sh

# inside ROOT COMMAND...: with none of our variables, and with mounts that end with the command.
inside() {
    unshare --pid --fork --root="$roots/$1" --mount-proc env -i PATH=/usr/sbin:/usr/bin HOME=/root \
        DEBIAN_FRONTEND=noninteractive "${@:2}"
}

# main_job PROGRAM: with the default flags, and as a user who is not root.
main_job() {
    set -euo pipefail
    cd "$(mktemp -d)"
    "$1" serve 2>log &
    local server=$!
    for _ in {1..300}; do
        grep -q serving log || sleep 0.1
    done
    cat log
    "$1" push /sample.pb.gz --service shop
    "$1" query '{service_name="shop"}' --to callgraph >served
    "$1" convert /sample.pb.gz --to callgraph >converted
    [[ -s served ]]
    cmp served converted
    kill $server
    wait $server
    "$1" admin verify
}

# try ROOT PROGRAM: on a loopback of its own, where the default ports are free.
try() {
    install -m 644 test/data/sample.pb.gz "$roots/$1/"
    roots=$roots unshare --net bash -ec "$(declare -f inside); ip link set lo up; inside \"\$@\"" - \
        "$1" setpriv --reuid=nobody --regid=nogroup --clear-groups \
        bash -c "$(declare -f main_job); main_job $2"
    note "$suite: $2 did the main job"
}

install_packages debootstrap iproute2 git
if [[ ! -d $roots/bare ]]; then
    rm -rf "$roots/unfinished"
    mkdir -p "$roots"
    debootstrap --variant=minbase "$suite" "$roots/unfinished" >"$roots/debootstrap.log"
    mv "$roots/unfinished" "$roots/bare"
fi
[[ -d $roots/builder ]] || cp -a "$roots/bare" "$roots/builder"

rm -rf "$roots/builder/src" "$roots/user"
git clone -q --depth 1 "file://$PWD" "$roots/builder/src"
# Without optimising, to save time.
inside builder CMAKE_BUILD_TYPE=None /src/dev package | sed '/^\[[0-9]*\/[0-9]*\] /d'
try builder /src/build/fornax

cp -a "$roots/bare" "$roots/user"
cp "$roots"/builder/src/build/fornax_*.deb "$roots/user/fornax.deb"
inside user apt-get update -qq
inside user apt-get install -y -qq --no-install-recommends /fornax.deb >/dev/null
try user /usr/bin/fornax
