#[link(name = "record")]
extern "C" {
    fn record(weight: i32);
}

struct Mill(i32);

impl Mill {
    #[inline(always)]
    fn grind<T: Into<i32>>(&self, grain: T) {
        unsafe { record(self.0 * grain.into()) };
        opaque(());
    }

    #[inline(never)]
    fn run(&self, sacks: &[u8]) {
        sacks.iter().for_each(|sack| self.grind(*sack));
        self.grind(100i16);
    }
}

fn main() {
    Mill(1).run(opaque(&[1, 2, 3]));
    opaque(());
}

/// The optimiser cannot see through it. Debian 12's compiler lacks `std::hint::black_box`.
#[inline(always)]
fn opaque<T>(value: T) -> T {
    unsafe { std::arch::asm!("/* {0} */", in(reg) &value) };
    value
}
