# shellcheck shell=bash
# What each command of ./dev needs, and installing the part of it that is missing. Debian's
# packages go to the system, and everything else to .tools/.

# Debian's own, which sees Debian's Python packages whatever comes first in PATH.
PYTHON=/usr/bin/python3
export PATH=$PWD/.tools/bin:$PATH

note() {
    echo "dev: $*" >&2
}

install_packages() {
    local package missing=() as_root=()
    if ! command -v apt-get >/dev/null; then
        note "this is not Debian, so install the equivalents of these yourself: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ ^installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        as_root=(sudo)
        if ! command -v sudo >/dev/null; then
            note "there is no sudo; run this as root, then try again: apt-get install ${missing[*]}"
            exit 1
        fi
    fi
    note "installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq || note "apt-get update failed; trying the lists at hand"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
        --no-install-recommends -o DPkg::Lock::Timeout=600 "${missing[@]}" >/dev/null
}

# install_tool PACKAGE PROGRAM...: what Debian 12 lacks, from conda-forge if micromamba is here.
install_tool() {
    local package=$1 prefix=$PWD/.tools/conda/$1 program
    shift
    command -v "$1" >/dev/null && return
    if ! command -v micromamba >/dev/null; then
        note "there is no $1, and no micromamba to install it with; what needs it is skipped"
        return
    fi
    note "installing $package"
    if ! micromamba create -q -y -p "$prefix" -c conda-forge "$package" >/dev/null; then
        note "$package could not be installed; what needs it is skipped"
        return
    fi
    mkdir -p .tools/bin
    for program; do
        ln -sf "$prefix/bin/$program" .tools/bin/
    done
}

# Prometheus and promtool are unpacked, because installing Debian's package would start a server.
install_prometheus() {
    command -v prometheus >/dev/null && command -v promtool >/dev/null && return
    local unpacked
    unpacked=$(mktemp -d)
    note "installing Prometheus"
    if (cd "$unpacked" && apt-get download -qq prometheus && dpkg-deb -x ./*.deb .) 2>/dev/null &&
        [[ -x $unpacked/usr/bin/promtool ]]; then
        install -D -t .tools/bin "$unpacked"/usr/bin/{prometheus,promtool}
    else
        note "Prometheus could not be installed; what needs it is skipped"
    fi
    rm -rf "$unpacked"
}

# install_node_modules DIRECTORY: what its lock file names.
install_node_modules() {
    local lock=$1/package-lock.json
    install_tool nodejs node npm npx
    if [[ -f $lock ]] && command -v npm >/dev/null && ! cmp -s "$lock" "$1/node_modules/.installed"; then
        note "installing $1/node_modules"
        if npm ci --silent --ignore-scripts --no-audit --no-fund --prefix "$1"; then
            cp "$lock" "$1/node_modules/.installed"
        else
            note "$1/node_modules could not be installed; what needs it is skipped"
        fi
    fi
}

# install_release COMMIT: that release as fornax-COMMIT, for the tests of upgrading. It is built
# without optimising, to save time.
install_release() {
    local program=fornax-$1 unpacked
    command -v "$program" >/dev/null && return
    if ! git cat-file -e "$1^{commit}" 2>/dev/null; then
        note "there is no git history with $1 to build $program from; what needs it is skipped"
        return
    fi
    note "building $program"
    unpacked=$(mktemp -d)
    if git archive "$1" | tar -x -C "$unpacked" &&
        cmake -G Ninja -S "$unpacked" -B "$unpacked/build" --log-level=WARNING \
            -DCMAKE_BUILD_TYPE=None >/dev/null &&
        ninja -C "$unpacked/build" -j "$(nproc)" --quiet fornax; then
        install -D "$unpacked/build/fornax" ".tools/bin/$program"
    else
        note "$program could not be built; what needs it is skipped"
    fi
    rm -rf "$unpacked"
}

# It is built without optimising, to save time, and with the cached build of the standard library.
install_fake_gcs_server() {
    command -v fake-gcs-server >/dev/null && return
    if ! command -v go >/dev/null; then
        note "there is no go to build fake-gcs-server with; what needs it is skipped"
        return
    fi
    note "building fake-gcs-server"
    GOBIN=$PWD/.tools/bin GOGC=off GOMEMLIMIT=1GiB go install -tags disable_grpc_modules,grpcnotrace \
        -gcflags='all=-N -l -dwarf=false -c=1' -gcflags=std= -ldflags='-s -w' \
        github.com/fsouza/fake-gcs-server@v1.56.1 ||
        note "fake-gcs-server could not be built; what needs it is skipped"
}

install_for_build() {
    local llhttp=libllhttp-dev
    grep -qsx 'VERSION_CODENAME=\(bookworm\|jammy\|noble\)' /etc/os-release && llhttp=node-llhttp
    install_packages gcc g++ libc6-dev cmake ninja-build ca-certificates graphviz \
        protobuf-compiler protobuf-c-compiler libprotobuf-c-dev libprotobuf-dev nanopb \
        libnanopb-dev python3-protobuf python3-pkg-resources libgrpc-dev libuv1-dev libnghttp2-dev \
        "$llhttp" libcurl4-openssl-dev libssl-dev libexpat1-dev libre2-dev libyajl-dev \
        libdeflate-dev zlib1g-dev libzstd-dev libxxhash-dev libiberty-dev libisal-dev libcmocka-dev \
        libdw-dev libelf-dev libsnappy-dev libyaml-dev
}

install_for_tests() {
    install_packages python3-pytest python3-pytest-xdist python3-yaml curl jq openssl dpkg-dev \
        file groff-base chromium chromium-driver python3-selenium git libjemalloc-dev \
        debuginfod elfutils dwz iproute2
    command -v rustc >/dev/null || install_packages rustc
    install_node_modules test/browser
    install_tool go go
    install_tool grpcurl grpcurl
    install_tool geckodriver geckodriver
    ! command -v geckodriver >/dev/null || install_packages firefox-esr
    install_tool seaweedfs weed
    install_tool minio-server minio
    install_node_modules test/azurite
    install_tool kubernetes-helm helm
    install_prometheus
    install_fake_gcs_server
    install_release b05d00e
}

install_for_sdks() {
    install_packages python3-venv
    command -v javac >/dev/null || install_packages default-jdk-headless
    command -v mvn >/dev/null || install_packages maven
}

install_for_kubernetes() {
    install_tool kubernetes-server kube-apiserver kube-controller-manager
    install_tool etcd etcd
}

install_for_bench() {
    install_packages time python3-pytest
    install_tool go go
    install_tool nodejs node npm npx
    install_tool seaweedfs weed
}

install_for_fuzzing() {
    install_packages clang libclang-rt-dev lld
}

install_for_lint() {
    install_packages git clang-format clang-tidy shellcheck python3-venv python3-pytest
    install_node_modules ui
    cmp -s scripts/lint-requirements.txt .tools/venv/installed && return
    note "installing ruff and mypy"
    "$PYTHON" -m venv --system-site-packages .tools/venv
    .tools/venv/bin/pip install -q -r scripts/lint-requirements.txt
    cp scripts/lint-requirements.txt .tools/venv/installed
}
