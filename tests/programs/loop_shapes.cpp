// Loops whose branches lie in inlined iterators, lambdas and algorithms.
#include <algorithm>
#include <list>
#include <numeric>
#include <vector>

struct Counter {
    int value;
    bool operator!=(const Counter &other) const
    {
        return value != other.value;
    }
    void operator++()
    {
        value++;
    }
};

extern "C" {

double shape_range(const std::list<double> &values)
{
    double sum = 0;
    for (double value : values) // LOOP
        sum += value;
    return sum;
}

void shape_own_iterator(std::vector<float> &values, Counter end)
{
    for (Counter at{0}; at != end; ++at) // LOOP
        values.at(at.value) *= 3;
}

void shape_algorithm(std::vector<double> &values)
{
    std::for_each(values.begin(), values.end(), [](double &value) { // LOOP
        value = value * value + 1;
    });
}

double shape_lambda(const std::vector<std::vector<double>> &rows)
{
    auto total = [](const std::vector<double> &row) {
        return std::accumulate(row.begin(), row.end(), 0.0); // LOOP
    };
    double best = 0;
    for (const auto &row : rows) // LOOP
        best = std::max(best, total(row));
    return best;
}
}
