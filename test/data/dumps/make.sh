#!/usr/bin/env bash
# Records the dumps in this folder anew. It needs Go, libgoogle-perftools-dev and libjemalloc-dev.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
shop=$work/shop

# keep FILE NAME: as if the program had been in /opt.
keep() {
    LC_ALL=C sed "s|$work|/opt|" "$1" >"$2"
}

g++ -DTCMALLOC -o "$shop" shop.cpp -Wl,--no-as-needed -ltcmalloc_and_profiler
for run in a b; do
    CPUPROFILE=$work/cpu "$shop"
    keep "$work/cpu" cpu-$run.gperftools
    HEAPPROFILE=$work/$run "$shop"
    keep "$work/$run.0001.heap" profiler-$run.tcmalloc
done
TCMALLOC_SAMPLE_PARAMETER=524288 "$shop" heap | keep - sampled.tcmalloc
"$shop" growth | keep - growth.tcmalloc

g++ -o "$shop" shop.cpp -Wl,--no-as-needed -ljemalloc
for accumulate in false true; do
    MALLOC_CONF=prof:true,prof_final:true,prof_accum:$accumulate,prof_prefix:$work/$accumulate "$shop"
done
keep "$work"/false.*.heap inuse.jemalloc
keep "$work"/true.*.heap accumulated.jemalloc

go build -trimpath -o "$shop" main.go
GOMAXPROCS=2 "$shop"
for file in *.pb.gz; do
    gzip -dc "$file" | LC_ALL=C sed "s|$work|${work//[^\/]/x}|" | gzip -9n >"$work/packed"
    mv "$work/packed" "$file"
done
GOTRACEBACK=all "$shop" panic 2>panic.log || true
GOMAXPROCS=1 "$shop" quit 2>quit.log || true
