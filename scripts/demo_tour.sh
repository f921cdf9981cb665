#!/usr/bin/env bash
# What the demo shows, given the program and a server that has the sample as service "sample".
set -euo pipefail
fornax=$1 url=$2 grpc=$3
regression=$(/usr/bin/python3 scripts/demo_data.py "$fornax" "$url")
now=$(date +%s)
request='{"profileTypeID": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
    "labelSelector": "{service_name=\"sample\"}", "maxNodes": 5,
    "start": '$((now - 3600))'000, "end": '$((now + 1))'000}'

echo
echo "The hottest functions of test/data/sample.pb.gz, a CPU profile of a small Go web shop:"
echo
"$fornax" query '{service_name="sample"}' --url "$url" --max-nodes 10
cat <<END

Ask for its call graph over gRPC:

  grpcurl -plaintext -d '$request' \\
    $grpc querier.v1.QuerierService/SelectCallGraph

Or for its flame graph, with curl:

  curl -H 'Content-Type: application/json' -d '$request' \\
    $url/querier.v1.QuerierService/SelectMergeStacktraces

The services named demo-* are demo data: an hour of history, made up by resampling that profile.
Three problems are planted in them, and "fornax findings" finds all three by itself:

END
"$fornax" findings '{data="demo"}' --url "$url"
cat <<END

In this call graph, the red path leads to the function that got slower:

  $regression

The web page opens on those findings, at $url/. Ctrl-C stops the server.
END
