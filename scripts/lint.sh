#!/usr/bin/env bash
# Every static check, for `./dev lint`. All of them run, also after one has failed.
# Usage: scripts/lint.sh [COMMIT]. With a commit, clang-tidy checks only what is new since then.
set -uo pipefail
since=${1:-}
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

# changed PATTERN...: those of our files that are not as they were in that commit, one a line.
changed() {
    git diff --name-only --no-renames --diff-filter=d "$since" -- "$@" &&
        git ls-files --others --exclude-standard -- "$@"
}

# includers HEADERS PATTERN...: the files that name one of these lines; fails if there are none.
includers() {
    git grep -lF --untracked -e "$1" -- "${@:2}"
}

# The sources that have changed, or include a changed header. A header that no source includes
# itself is reached through other headers, or else through all the sources.
touched_sources() {
    local header
    changed '*.c' '*.cc'
    for header in $(changed '*.h'); do
        includers "$header" '*.c' '*.cc' ||
            includers "$(includers "$header" '*.h')" '*.c' '*.cc' ||
            git ls-files '*.c' '*.cc'
    done
}

# A shallow clone may lack the commit, and other settings may find faults in old code.
sources_to_tidy() {
    if [[ $since ]] && git diff --quiet "$since" -- .clang-tidy cmake/settings.cmake; then
        touched_sources | sort -u | sed '/^$/d' | tr '\n' '\0'
    else
        sources '*.c' '*.cc'
    fi
}

tidy() {
    sources_to_tidy | xargs -0 -r -n 8 -P "$(nproc)" clang-tidy -p build --quiet 2>&1 |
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
