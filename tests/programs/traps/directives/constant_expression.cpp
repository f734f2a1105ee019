// The hot loop is in a constexpr function, where a directive does not compile.
#include <cstdio>
constexpr int steps(long n)
{
    int count = 0;
    for (; n != 1; count++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return count;
}
constexpr long total_steps(long limit)
{
    long total = 0;
    for (long n = 1; n <= limit; n++)
        total += steps(n);
    return total;
}
static_assert(total_steps(3) == 8, "1, 2 and 3 take 0, 1 and 7 steps");
int main(int argc, char **)
{
    std::printf("%ld\n", total_steps(1500000 + argc));
}
