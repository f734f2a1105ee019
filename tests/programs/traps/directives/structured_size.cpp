// The loop uses a structured binding, which clang 14 cannot capture in a parallel region.
#include <cmath>
#include <cstdio>
#include <utility>
#include <vector>

// flags: -std=c++17
static std::pair<double, double> range(int pass)
{
    return {0.1 * pass, 1e-5 * (pass + 1)};
}
int main()
{
    std::vector<double> y(200000);
    for (int pass = 0; pass < 150; pass++) {
        auto [start, step] = range(pass);
        for (int i = 0; i < 200000; i++)
            y[i] = 0.5 * y[i] + std::sin(start + step * i);
    }
    std::printf("%.6f\n", y[150000]);
}
