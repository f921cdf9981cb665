// Records heap.pb.gz, whose stacks are deeper than the 128 calls that Go keeps:
//
//	go run ./heap > heap.pb.gz
//
// Six functions call each other in the order of a route's letters, each through main.follow, and
// allocate at every level. So every function is recursive, and only long runs of calls tell where
// on which route a stack is.
package main

import (
	"log"
	"os"
	"runtime"
	"runtime/pprof"
)

const (
	upRoute = "beacadddfdbadaddeafdcfbeacaaafeadfbdfaebddebcbfbdcadefabffcafcffedefbccededeadbf" +
		"ddfbcefffcadfeabedcdfadacfeeedfbbebabeebdececdcfeefadfebeebdadceebeddcdcaeeeecde"
	downRoute = "abfbeebaecafaaadacbcaebccabbcebfcffcdfcddaacdcdbcacfebedabad" +
		"bafbdfefdebffedbefadfecffdafcbbacaaccfbdecbaeaebedbfeeadbcab"
)

var kept any

//go:noinline
func keep[T any]() { kept = new(T) }

func follow(route string) {
	if route != "" {
		steps[route[0]-'a'](route[1:])
	}
}

func a(rest string) { keep[[16]byte](); follow(rest) }
func b(rest string) { keep[[32]byte](); follow(rest) }
func c(rest string) { keep[[64]byte](); follow(rest) }
func d(rest string) { kept = make([]int, len(rest)+8); follow(rest) }
func e(rest string) { kept = map[string]int{rest: 1}; follow(rest) }
func f(rest string) { kept = append([]string{}, rest, rest); follow(rest) }

var steps []func(string)

func up(done chan bool)   { follow(upRoute); done <- true }
func down(done chan bool) { follow(downRoute); done <- true }

func main() {
	runtime.MemProfileRate = 1
	steps = []func(string){a, b, c, d, e, f}
	done := make(chan bool)
	for _, entry := range []func(chan bool){up, down} {
		go entry(done)
		<-done
	}
	runtime.GC()
	if err := pprof.WriteHeapProfile(os.Stdout); err != nil {
		log.Fatal(err)
	}
}
