#!/usr/bin/env bash
# Every static check, for `./dev lint`. All of them run, also after one has failed.
set -uo pipefail
failed=()

# sources PATTERN...: ours, committed or not, separated by NUL.
sources() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

check() {
    local name=$1
    shift
    echo "lint: $name"
    "$@" || failed+=("$name")
}

# each PATTERNS COMMAND...: the patterns are one word.
each() {
    local patterns
    read -ra patterns <<<"$1"
    shift
    sources "${patterns[@]}" | xargs -0 "$@"
}

tidy() {
    each '*.c *.cc' -n 4 -P "$(nproc)" clang-tidy -p build --quiet 2>&1 |
        sed '/^[0-9]* warnings\? generated\.$/d'
}

check clang-format each '*.c *.h *.cc' clang-format --dry-run -Werror
check layers each '*.c *.h *.cc' .tools/venv/bin/python scripts/check_layers.py build
check ruff .tools/venv/bin/ruff check -q
check 'ruff format' each '*.py' .tools/venv/bin/ruff format -q --check
check mypy .tools/venv/bin/mypy --no-error-summary
check shellcheck each 'dev .ci/run test/fuzz/run *.sh deploy/debian/p*' shellcheck -x
check page npm run --silent --prefix ui lint
check clang-tidy tidy

if ((${#failed[@]})); then
    echo "lint: failed: ${failed[*]}" >&2
    exit 1
fi
