// A small web shop with customers of its own, for trying findings on a real program. It profiles
// itself with the Go SDK until its input ends. A line of input is a new factor for its traffic.
package main

import (
	"bufio"
	"compress/gzip"
	"container/list"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"sort"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/grafana/pyroscope-go"
)

var (
	server  = flag.String("server", "", "where profiles go")
	service = flag.String("service", "", "its service_name")
	pod     = flag.String("pod", "", "a label")
	version = flag.String("version", "", "a label")
	cores   = flag.Float64("cores", 0.04, "what its usual traffic costs")
	fault   = flag.String("fault", "", "heap or goroutines: what it leaks")
	effort  = flag.Float64("effort", 1, "how much work applyDiscounts does")
)

type item struct {
	Name  string
	Price float64
	Tags  []string
}

var (
	catalog []item
	pattern = regexp.MustCompile(`(red|blue) .*[37]$`)
	zippers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	lock    sync.Mutex
	recent  list.List
	audits  [][]byte
)

func some(n int) []item {
	first := rand.IntN(len(catalog) - n)
	return append([]item(nil), catalog[first:first+n]...)
}

// The cache fills in the first minutes, and then turns over.
//
//go:noinline
func cachePage() {
	lock.Lock()
	defer lock.Unlock()
	recent.PushBack(make([]byte, 8<<10))
	if recent.Len() > 2000 {
		recent.Remove(recent.Front())
	}
}

//go:noinline
func keepAudit() {
	lock.Lock()
	defer lock.Unlock()
	audits = append(audits, make([]byte, 2<<10))
	if *fault != "heap" {
		audits = nil
	}
}

//go:noinline
func watchStock(done chan struct{}) {
	<-done
}

//go:noinline
func applyDiscounts(items []item) (sum float64) {
	for round := 0; round < int(4000**effort); round++ {
		for i := range items {
			sum = sum*0.999 + items[i].Price/float64(round+i+1)
		}
	}
	return sum
}

func search(w http.ResponseWriter, _ *http.Request) {
	var found []item
	for _, candidate := range some(900) {
		if pattern.MatchString(candidate.Name) {
			found = append(found, candidate)
		}
	}
	sort.Slice(found, func(a, b int) bool { return found[a].Price < found[b].Price })
	cachePage()
	fmt.Fprint(w, found)
}

func checkout(w http.ResponseWriter, _ *http.Request) {
	var cart []item
	text, err := json.Marshal(some(300))
	if err != nil || json.Unmarshal(text, &cart) != nil {
		log.Fatal("the cart does not survive JSON")
	}
	keepAudit()
	if rand.IntN(20) == 0 {
		done := make(chan struct{})
		go watchStock(done)
		if *fault != "goroutines" {
			defer close(done)
		}
	}
	fmt.Fprint(w, applyDiscounts(cart[:80]), sha256.Sum256(text))
}

func export(w http.ResponseWriter, _ *http.Request) {
	zipper := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zipper)
	zipper.Reset(w)
	if json.NewEncoder(zipper).Encode(some(300)) != nil || zipper.Close() != nil {
		log.Fatal("the export failed")
	}
}

func visit(shop *httptest.Server) {
	paths := []string{"/search", "/search", "/checkout", "/checkout", "/export"}
	reply, err := shop.Client().Get(shop.URL + paths[rand.IntN(len(paths))])
	if err == nil {
		_, err = io.Copy(io.Discard, reply.Body)
		reply.Body.Close()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	flag.Parse()
	for i := range 5000 {
		colour := []string{"red", "green", "blue"}[i%3]
		catalog = append(catalog, item{fmt.Sprint(colour, " thing ", i), rand.Float64(), []string{colour}})
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/search", search)
	routes.HandleFunc("/checkout", checkout)
	routes.HandleFunc("/export", export)
	shop := httptest.NewServer(routes)

	before := cpuSeconds()
	for range 200 {
		visit(shop)
	}
	pause := (cpuSeconds() - before) / 200 / *cores

	runtime.SetBlockProfileRate(10_000)
	runtime.SetMutexProfileFraction(5)
	_, err := pyroscope.Start(pyroscope.Config{
		ApplicationName: *service,
		ServerAddress:   *server,
		Tags:            map[string]string{"pod": *pod, "version": *version},
		ProfileTypes: append([]pyroscope.ProfileType{
			pyroscope.ProfileGoroutines,
			pyroscope.ProfileBlockCount, pyroscope.ProfileBlockDuration,
			pyroscope.ProfileMutexCount, pyroscope.ProfileMutexDuration,
		}, pyroscope.DefaultProfileTypes...),
	})
	if err != nil {
		log.Fatal(err)
	}

	var traffic atomic.Value
	traffic.Store(1.0)
	customers := make(chan struct{}, 8) // more are turned away, when the machine is too busy
	go func() {
		for next := time.Now(); ; time.Sleep(time.Until(next)) {
			swing := 1 + 0.25*math.Sin(float64(next.Unix())/400)
			next = next.Add(time.Duration(rand.ExpFloat64() * pause / swing / traffic.Load().(float64) * 1e9))
			select {
			case customers <- struct{}{}:
				go func() { visit(shop); <-customers }()
			default:
			}
		}
	}()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		factor, err := strconv.ParseFloat(lines.Text(), 64)
		if err != nil {
			log.Fatal(err)
		}
		traffic.Store(factor)
	}
}
