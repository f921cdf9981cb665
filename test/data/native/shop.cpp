extern "C" void record(int weight);

static volatile int sink;

namespace shop {
template <typename T> inline __attribute__((always_inline)) void weigh(T weight) {
    record(static_cast<int>(weight));
    sink = 1;
}

struct Cart {
    __attribute__((always_inline)) void add(int weight) {
        weigh(weight);
        weigh(2.0 * weight);
    }
    __attribute__((noinline)) void total(int items);
};

void Cart::total(int items) {
    add(items);
    if (items > 1)
        total(items - 1);
    sink = 2;
}

namespace {
__attribute__((noinline)) void audit() {
    record(100);
    sink = 3;
}
} // namespace

void never_called() {
    record(0);
}
} // namespace shop

int main(int argc, char **) {
    shop::Cart cart;
    cart.total(argc + 1);
    shop::audit();
    return 0;
}
