#!/usr/bin/env bash
# `./dev demo`: starts a server, lets demo_tour.sh fill and show it, and keeps serving.
set -euo pipefail
fornax=${FORNAX:-build/fornax}
log=$(mktemp)

"$fornax" serve test/data/sample.pb.gz "$@" 2> >(tee "$log" >&2) &
server=$!
trap 'kill "$server" 2>/dev/null && wait "$server"; rm -f "$log"' EXIT
trap 'exit 0' INT TERM

until [[ $(<"$log") =~ url[=\":]+([a-z]+://[^ \"]+)[\ \",]+grpc[=\":]+([^ \"]+) ]]; do
    if ! kill -0 "$server" 2>/dev/null; then
        echo "dev: if a port is taken, try: ./dev demo --http 127.0.0.1:0 --grpc 127.0.0.1:0" >&2
        exit 1
    fi
    sleep 0.05
done
scripts/demo_tour.sh "$fornax" "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
wait "$server"
