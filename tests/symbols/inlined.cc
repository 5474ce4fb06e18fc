// A library whose time is spent two inlined calls deep, under a real call from inlined code. The
// tests find lines by their comments.
#include <algorithm>
#include <map>
#include <vector>

#define INLINED inline __attribute__((always_inline))

namespace shop {
INLINED void add_one(volatile long &sum, long amount)
{
    sum = sum + amount; // in add_one
}

struct Till {
    INLINED long total(long rounds)
    {
        volatile long sum = 0;
        for (long i = 0; i < rounds; i++)
            add_one(sum, i); // calls add_one
        return sum;
    }
};

__attribute__((noinline)) long count(long rounds)
{
    return Till().total(rounds); // calls total
}

INLINED long audit(long rounds)
{
    return count(rounds) + 1; // calls count
}
} // namespace shop

extern "C" long library_run(long rounds)
{
    return shop::audit(rounds) * 3; // calls audit
}

// Deep inlining from other files, a lambda, and code that is split into hot and cold pieces.
extern "C" long library_sort(std::vector<long> &numbers)
{
    std::map<long, long> counts;
    std::sort(numbers.begin(), numbers.end(), [&](long one, long other) {
        return counts[one]++ % 7 + one < other;
    });
    return counts.at(3);
}
