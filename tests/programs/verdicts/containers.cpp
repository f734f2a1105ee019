// Model-labelled loops over the standard containers.
#include "repeat.h"

#include <algorithm>
#include <complex>
#include <cstdio>
#include <functional>
#include <list>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

static volatile int size = 4000;

struct Grid {
    int side;
    std::vector<double> cells;
    double &at(int row, int column)
    {
        return cells[row * side + column];
    }
};

struct Totals {
    double sum = 0;
    std::vector<double> values;
    KERNEL void add_all()
    {
        for (size_t i = 0; i < values.size(); i++) // expect: reduction trip=4000
            sum += values[i];
    }
};

KERNEL void smooth(Grid &from, Grid &to)
{
    for (int row = 1; row < from.side - 1; row++)              // expect: doall trip=62
        for (int column = 1; column < from.side - 1; column++) // expect: doall
            to.at(row, column) = from.at(row - 1, column) + from.at(row + 1, column);
}

KERNEL double largest(const std::vector<double> &values)
{
    double most = 0;
    for (double value : values) // expect: reduction trip=4000
        most = std::max(most, value);
    return most;
}

KERNEL void append(const std::vector<double> &values, std::vector<double> &kept)
{
    kept.clear();
    for (double value : values) // expect: carried
        kept.push_back(value * 2);
}

KERNEL void local_vectors(const std::vector<double> &values, std::vector<double> &out)
{
    for (size_t i = 0; i + 64 < values.size(); i++) { // expect: doall trip=3936
        std::vector<double> window(values.begin() + i, values.begin() + i + 64);
        out[i] = std::accumulate(window.begin(), window.end(), 0.0);
    }
}

KERNEL void look_up(const std::map<int, double> &table, const std::vector<int> &keys,
                    std::vector<double> &out)
{
    for (size_t i = 0; i < keys.size(); i++) // expect: doall trip=4000
        out[i] = table.find(keys[i])->second;
}

KERNEL void hash_look_up(const std::unordered_map<int, double> &table, const std::vector<int> &keys,
                         std::vector<double> &out)
{
    for (size_t i = 0; i < keys.size(); i++) // expect: doall trip=4000
        out[i] = table.at(keys[i]);
}

KERNEL double walk(const std::list<double> &values)
{
    double sum = 0;
    for (double value : values) // expect: serial
        sum += value;
    return sum;
}

KERNEL void draw(std::mt19937 &generator, std::vector<double> &out)
{
    for (double &value : out) // expect: carried
        value = generator();
}

KERNEL void call_each(const std::function<double(double)> &function, std::vector<double> &values)
{
    for (double &value : values) // expect: doall trip=4000
        value = function(value);
}

KERNEL void call_counting(const std::function<double(double)> &function,
                          std::vector<double> &values)
{
    for (double &value : values) // expect: carried
        value = function(value) + 1;
}

KERNEL void rotate(std::vector<std::complex<double>> &points, std::complex<double> turn)
{
    for (size_t i = 0; i < points.size(); i++) // expect: doall trip=4000
        points[i] *= turn;
}

KERNEL void capitalise(std::vector<std::string> &words)
{
    for (std::string &word : words) // expect: doall trip=4000
        for (char &letter : word)
            letter ^= 32;
}

KERNEL void reversed_hashes(const std::vector<std::string> &words, std::vector<double> &out)
{
    for (size_t i = 0; i < words.size(); i++) { // expect: doall trip=4000
        std::string longer = words[i] + "-and-a-suffix";
        std::reverse(longer.begin(), longer.end());
        out[i] = std::hash<std::string>()(longer) % 100;
    }
}

int main()
{
    int n = size;
    volatile double sink = 0;
    std::vector<double> values(n), out(n), kept;
    std::vector<int> keys(n);
    std::map<int, double> tree;
    std::unordered_map<int, double> hashed;
    std::vector<std::string> words;
    for (int i = 0; i < n; i++) {
        keys[i] = (int)(i * 2654435761U >> 12) % 1000;
        tree[keys[i]] = hashed[keys[i]] = values[i] = keys[i];
        words.emplace_back(5 + i % 40, 'a');
    }
    std::list<double> listed(values.begin(), values.end());
    std::vector<std::complex<double>> points(n, {1, 1});
    Grid from{64, std::vector<double>(4096, 1)}, to = from;
    Totals totals{0, values};
    std::mt19937 generator;
    double level = 0;
    REPEAT(totals.add_all());
    REPEAT(smooth(from, to));
    REPEAT(sink = sink + largest(values));
    REPEAT(append(values, kept));
    REPEAT(local_vectors(values, out));
    REPEAT(look_up(tree, keys, out));
    REPEAT(hash_look_up(hashed, keys, out));
    REPEAT(sink = sink + walk(listed));
    REPEAT(draw(generator, out));
    std::function<double(double)> pure = [&](double value) { return std::sqrt(value + n); };
    std::function<double(double)> stateful = [&](double value) {
        return level = std::sqrt(level + value);
    };
    REPEAT(call_each(pure, out));
    REPEAT(call_counting(stateful, out));
    REPEAT(rotate(points, {0.6, 0.8}));
    REPEAT(reversed_hashes(words, out));
    REPEAT(capitalise(words));
    std::printf("%g\n", sink + totals.sum + out[3] + to.cells[99] + points[2].real() + words[1][1]);
}
