// A program whose allocations and waits are known exactly. Usage: scraped HOST:PORT MIB
//
// It holds 8 MiB, and allocates MIB more before it listens. GET /work?mib=N allocates N more, and
// waits once on a channel.
package main

import (
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"strconv"
	"time"
)

var held, garbage []byte

//go:noinline
func hold() { held = make([]byte, 8<<20) }

//go:noinline
func churn(mib string) {
	count, _ := strconv.Atoi(mib)
	for i := 0; i < count; i++ {
		garbage = make([]byte, 1<<20)
	}
	garbage = nil
}

//go:noinline
func wait(signal chan bool) { <-signal }

// A heap profile is as of the last collection.
func publish() {
	runtime.GC()
	runtime.GC()
}

func work(_ http.ResponseWriter, request *http.Request) {
	churn(request.FormValue("mib"))
	publish()
	signal := make(chan bool)
	time.AfterFunc(20*time.Millisecond, func() { signal <- true })
	wait(signal)
}

func main() {
	// Blocks of 1 MiB are then all recorded, and the profiler's own small ones are not.
	runtime.MemProfileRate = 32 << 10
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	hold()
	churn(os.Args[2])
	publish()
	http.HandleFunc("/work", work)
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
