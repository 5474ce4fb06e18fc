// C++ functions for probes by name. It prints `ready`, waits for a line of input, calls each a known
// number of times, prints `done`, and waits for the input's end.
#include <cstdio>
#include <utility>

#define KEPT __attribute__((noipa))

static volatile long sink;

namespace shop {
struct Cart {
    KEPT void add(int) { sink = sink + 1; }
    KEPT void add(const char *, long) const { sink = sink + 2; }
    KEPT void add_all() { sink = sink + 3; }
    KEPT bool operator<(const Cart &) { return sink; }
};

template <typename Key, typename Value> KEPT void store(Key, Value) { sink = sink + 4; }

// gcc makes a copy for the constant argument, and moves the rare branch to a `.cold` piece.
__attribute__((cold, noipa)) void complain(long) { sink = sink + 5; }

static __attribute__((noinline)) void weigh(long amount, long factor)
{
    if (amount % 2) {
        complain(amount);
        sink = sink * factor;
    }
    sink = sink + amount * factor;
}

// More functions of one name than can be probed.
template <int number> struct Crowd {
    friend KEPT void crowded(Crowd) { sink = sink + number; }
};
template <int... numbers> void call_crowd(std::integer_sequence<int, numbers...>)
{
    (crowded(Crowd<numbers>{}), ...);
}
} // namespace shop

int main()
{
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    std::puts("ready");
    std::getchar();
    shop::Cart cart;
    for (int i = 0; i < 3; i++)
        cart.add(i);
    for (int i = 0; i < 5; i++)
        cart.add("pear", i);
    cart.add_all();
    for (int i = 0; i < 2; i++)
        shop::store(i, 0.5);
    sink = cart < cart;
    for (long i = 0; i < 7; i++)
        shop::weigh(i, 9);
    shop::call_crowd(std::make_integer_sequence<int, 33>{});
    std::puts("done");
    while (std::getchar() != EOF) {
    }
}
