// Writes each of Go's profiles as text and in binary, with the same contents, and then a dump.
// With the argument "panic" or "quit", it crashes instead.
package main

import (
	"context"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

var kept [][]byte

type pool[T any] struct{ jobs chan T }

//go:noinline
func (p *pool[T]) work() { <-p.jobs }

//go:noinline
func keep(count, size int) {
	for i := 0; i < count; i++ {
		kept = append(kept, make([]byte, size))
	}
}

//go:noinline
func contend() {
	var lock sync.Mutex
	var done sync.WaitGroup
	for i := 0; i < 20; i++ {
		done.Add(1)
		go func() {
			lock.Lock()
			time.Sleep(time.Millisecond)
			lock.Unlock()
			done.Done()
		}()
	}
	done.Wait()
}

func write(profile, path string, form int) {
	file, err := os.Create(path)
	if err != nil {
		log.Fatal(err)
	}
	pprof.Lookup(profile).WriteTo(file, form)
	file.Close()
}

func main() {
	debug.SetGCPercent(-1)
	p := &pool[int]{make(chan int)}
	go p.work()
	pprof.Do(context.Background(), pprof.Labels("route", "/cart \"é\"\n"), func(context.Context) {
		go p.work()
		go p.work()
	})
	keep(9000, 1000)
	kept = nil
	keep(5, 700000)
	runtime.SetMutexProfileFraction(2)
	runtime.SetBlockProfileRate(1)
	contend()
	runtime.SetBlockProfileRate(0)
	runtime.GC()
	time.Sleep(10 * time.Millisecond)

	if len(os.Args) > 1 {
		log.Print("listening on 8080")
		if os.Args[1] == "quit" {
			syscall.Kill(os.Getpid(), syscall.SIGQUIT)
			time.Sleep(time.Minute)
		}
		panic("no such cart")
	}
	for _, profile := range []string{"heap", "goroutine", "threadcreate", "mutex", "block"} {
		write(profile, profile+".txt", 1)
		write(profile, profile+".pb.gz", 0)
	}
	write("goroutine", "goroutines.txt", 2)
}
