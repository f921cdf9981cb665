// Records cpu.pb.gz, whose stacks are deeper than the 64 calls that Go keeps:
//
//	go run ./cpu > cpu.pb.gz
//
// The call chains, with work at every level, are
//
//	main.serve  a01..a30  shared01..shared40  main.fork  x01..x25
//	main.batch  b01..b20  shared01..shared40  main.fork  y01..y25
//	main.nest   descend, 150 times
package main

import (
	"log"
	"os"
	"runtime/pprof"
)

var sink uint64

//go:noinline
func work() {
	x := sink
	for i := 0; i < 12_000_000; i++ {
		x = x*6364136223846793005 + 1
	}
	sink = x
}

func serve(done chan bool) { a01(true); done <- true }
func batch(done chan bool) { b01(false); done <- true }
func nest(done chan bool)  { descend(150); done <- true }

func descend(levels int) {
	if levels%5 == 0 {
		work()
	}
	if levels > 1 {
		descend(levels - 1)
	}
}

func fork(serving bool) {
	if serving {
		x01()
	} else {
		y01()
	}
}

func main() {
	if err := pprof.StartCPUProfile(os.Stdout); err != nil {
		log.Fatal(err)
	}
	defer pprof.StopCPUProfile()
	done := make(chan bool)
	for _, entry := range []func(chan bool){serve, batch, nest} {
		go entry(done)
		<-done
	}
}

func a01(s bool) { work(); a02(s) }
func a02(s bool) { work(); a03(s) }
func a03(s bool) { work(); a04(s) }
func a04(s bool) { work(); a05(s) }
func a05(s bool) { work(); a06(s) }
func a06(s bool) { work(); a07(s) }
func a07(s bool) { work(); a08(s) }
func a08(s bool) { work(); a09(s) }
func a09(s bool) { work(); a10(s) }
func a10(s bool) { work(); a11(s) }
func a11(s bool) { work(); a12(s) }
func a12(s bool) { work(); a13(s) }
func a13(s bool) { work(); a14(s) }
func a14(s bool) { work(); a15(s) }
func a15(s bool) { work(); a16(s) }
func a16(s bool) { work(); a17(s) }
func a17(s bool) { work(); a18(s) }
func a18(s bool) { work(); a19(s) }
func a19(s bool) { work(); a20(s) }
func a20(s bool) { work(); a21(s) }
func a21(s bool) { work(); a22(s) }
func a22(s bool) { work(); a23(s) }
func a23(s bool) { work(); a24(s) }
func a24(s bool) { work(); a25(s) }
func a25(s bool) { work(); a26(s) }
func a26(s bool) { work(); a27(s) }
func a27(s bool) { work(); a28(s) }
func a28(s bool) { work(); a29(s) }
func a29(s bool) { work(); a30(s) }
func a30(s bool) { work(); shared01(s) }

func b01(s bool) { work(); b02(s) }
func b02(s bool) { work(); b03(s) }
func b03(s bool) { work(); b04(s) }
func b04(s bool) { work(); b05(s) }
func b05(s bool) { work(); b06(s) }
func b06(s bool) { work(); b07(s) }
func b07(s bool) { work(); b08(s) }
func b08(s bool) { work(); b09(s) }
func b09(s bool) { work(); b10(s) }
func b10(s bool) { work(); b11(s) }
func b11(s bool) { work(); b12(s) }
func b12(s bool) { work(); b13(s) }
func b13(s bool) { work(); b14(s) }
func b14(s bool) { work(); b15(s) }
func b15(s bool) { work(); b16(s) }
func b16(s bool) { work(); b17(s) }
func b17(s bool) { work(); b18(s) }
func b18(s bool) { work(); b19(s) }
func b19(s bool) { work(); b20(s) }
func b20(s bool) { work(); shared01(s) }

func shared01(s bool) { work(); shared02(s) }
func shared02(s bool) { work(); shared03(s) }
func shared03(s bool) { work(); shared04(s) }
func shared04(s bool) { work(); shared05(s) }
func shared05(s bool) { work(); shared06(s) }
func shared06(s bool) { work(); shared07(s) }
func shared07(s bool) { work(); shared08(s) }
func shared08(s bool) { work(); shared09(s) }
func shared09(s bool) { work(); shared10(s) }
func shared10(s bool) { work(); shared11(s) }
func shared11(s bool) { work(); shared12(s) }
func shared12(s bool) { work(); shared13(s) }
func shared13(s bool) { work(); shared14(s) }
func shared14(s bool) { work(); shared15(s) }
func shared15(s bool) { work(); shared16(s) }
func shared16(s bool) { work(); shared17(s) }
func shared17(s bool) { work(); shared18(s) }
func shared18(s bool) { work(); shared19(s) }
func shared19(s bool) { work(); shared20(s) }
func shared20(s bool) { work(); shared21(s) }
func shared21(s bool) { work(); shared22(s) }
func shared22(s bool) { work(); shared23(s) }
func shared23(s bool) { work(); shared24(s) }
func shared24(s bool) { work(); shared25(s) }
func shared25(s bool) { work(); shared26(s) }
func shared26(s bool) { work(); shared27(s) }
func shared27(s bool) { work(); shared28(s) }
func shared28(s bool) { work(); shared29(s) }
func shared29(s bool) { work(); shared30(s) }
func shared30(s bool) { work(); shared31(s) }
func shared31(s bool) { work(); shared32(s) }
func shared32(s bool) { work(); shared33(s) }
func shared33(s bool) { work(); shared34(s) }
func shared34(s bool) { work(); shared35(s) }
func shared35(s bool) { work(); shared36(s) }
func shared36(s bool) { work(); shared37(s) }
func shared37(s bool) { work(); shared38(s) }
func shared38(s bool) { work(); shared39(s) }
func shared39(s bool) { work(); shared40(s) }
func shared40(s bool) { work(); fork(s) }

func x01() { work(); x02() }
func x02() { work(); x03() }
func x03() { work(); x04() }
func x04() { work(); x05() }
func x05() { work(); x06() }
func x06() { work(); x07() }
func x07() { work(); x08() }
func x08() { work(); x09() }
func x09() { work(); x10() }
func x10() { work(); x11() }
func x11() { work(); x12() }
func x12() { work(); x13() }
func x13() { work(); x14() }
func x14() { work(); x15() }
func x15() { work(); x16() }
func x16() { work(); x17() }
func x17() { work(); x18() }
func x18() { work(); x19() }
func x19() { work(); x20() }
func x20() { work(); x21() }
func x21() { work(); x22() }
func x22() { work(); x23() }
func x23() { work(); x24() }
func x24() { work(); x25() }
func x25() { work() }

func y01() { work(); y02() }
func y02() { work(); y03() }
func y03() { work(); y04() }
func y04() { work(); y05() }
func y05() { work(); y06() }
func y06() { work(); y07() }
func y07() { work(); y08() }
func y08() { work(); y09() }
func y09() { work(); y10() }
func y10() { work(); y11() }
func y11() { work(); y12() }
func y12() { work(); y13() }
func y13() { work(); y14() }
func y14() { work(); y15() }
func y15() { work(); y16() }
func y16() { work(); y17() }
func y17() { work(); y18() }
func y18() { work(); y19() }
func y19() { work(); y20() }
func y20() { work(); y21() }
func y21() { work(); y22() }
func y22() { work(); y23() }
func y23() { work(); y24() }
func y24() { work(); y25() }
func y25() { work() }
