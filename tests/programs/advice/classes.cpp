// Loops in C++. tests/planner/test_advice.c explains the comments above them.
#include "common.h"

#include <algorithm>
#include <array>
#include <complex>
#include <list>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

namespace numeric
{
double gap;

template <typename T> class Matrix
{
  public:
    Matrix(int rows, int columns) : columns_(columns), cells_(rows * columns, T{})
    {
    }
    T &operator()(int row, int column)
    {
        return cells_[row * columns_ + column];
    }
    T *operator[](int row)
    {
        return &cells_[row * columns_];
    }

  private:
    int columns_;
    std::vector<T> cells_;
};
} // namespace numeric

struct Vector {
    double a = 0, b = 0;
    Vector &operator+=(const Vector &other)
    {
        a += other.a, b += other.b;
        return *this;
    }
};

class Filter
{
    std::vector<double> window = std::vector<double>(4);
    double total = 0, held = 0;

    double twice(double value)
    {
        held = value;
        return held * 2;
    }

  public:
    double run(int n);
};

double Filter::run(int n)
{
    // scratch=@2 gives: firstprivate(window) lastprivate(window) reduction(+:total)
    for (int i = 0; i < n; ++i) {
        for (size_t k = 0; k < window.size(); ++k)
            window[k] = x[i] + k;
        total += window.back();
    }
    // needs: `held`
    for (int i = 0; i < n; ++i)
        y[i] = twice(x[i]);
    // needs: `total`
    for (int i = 0; i < n; ++i)
        this->total += x[i];
    return total + window[1];
}

template <class Body> static void each_clean(int n, Body body)
{
    // gives:
    for (int i = 0; i < n; i++)
        body(i);
}

template <class Body> static void each_sharing(int n, const Body &body)
{
    // needs: `difference`
    for (int i = 0; i < n; i++)
        body(i);
}

static void lambdas(int n)
{
    double difference, sum = 0, t;
    each_clean(n, [&](int i) {
        double own = x[i] - 1;
        y[i] = own * own;
    });
    each_sharing(n, [&](int i) {
        difference = x[i] - 1;
        y[i] += difference * difference;
    });
    auto add = [&sum](double value) { sum += value; };
    // needs: `sum`
    for (int i = 0; i < n; i++)
        add(x[i]);
    auto next = [count = 0]() mutable { return count++; };
    // needs: `count`
    for (int i = 0; i < n; i++)
        y[i] += next();
    // gives: private(t)
    for (int i = 0; i < n; i++) {
        auto set = [&](double value) { t = value; };
        set(x[i]);
        y[i] += t;
    }
    double inner = 0;
    [&] {
        // gives: reduction(+:inner)
        for (int i = 0; i < n; i++)
            inner += x[i];
    }();
    show("lambdas", sum + inner);
}

static void bounds(double value, double &low, double &high)
{
    low = value - 1;
    high = value + 1;
}

static void references(const std::vector<double> &values, double &sum)
{
    double low, high;
    auto most = 0.0;
    // gives: private(low,high,numeric::gap) reduction(+:sum) reduction(max:most)
    for (auto it = values.begin(); it != values.end(); ++it) {
        bounds(*it, low, high);
        if (low > 3)
            std::swap(low, high);
        numeric::gap = high - low;
        sum += numeric::gap;
        most = std::max<double>(most, high);
    }
    show("references", most);
}

static void containers(int n)
{
    std::vector<double> row(8), picked;
    std::array<double, 3> triple;
    std::vector<std::vector<int>> table(n, std::vector<int>(2));
    std::vector<std::pair<int, double>> pairs(n);
    std::vector<long> count(BINS);
    std::vector<bool> flags(n);
    std::list<double> chain(9);
    std::string word;
    // scratch=@1 scratch=@3 gives: firstprivate(row,picked,triple,word)
    for (int i = 0; i < n; i++) {
        std::fill(row.begin(), row.end(), x[i]);
        picked.clear();
        picked.push_back(row[3]);
        triple = {1, 2, picked[0]};
        word = std::to_string(i);
        y[i] = std::accumulate(triple.begin(), triple.end(), 0.0) + word.size();
    }
    // gives:
    for (auto &line : table)
        for (int &cell : line)
            cell += 2;
    // gives:
    for (int i = 0; i < n; i++) {
        auto &[first, second] = pairs.at(i);
        second = first + static_cast<double>(table[i][1] >> 1);
    }
    // reduced=@1 needs: same elements of `count`
    for (int i = 0; i < n; i++)
        count[key[i]]++;
    // needs: another iteration writes
    for (size_t i = 1; i < count.size(); i++)
        count.at(i) = count[i - 1] + 1;
    // needs: share a word
    for (int i = 0; i < n; i++)
        flags[i] = x[i] > 3;
    // needs: cannot jump into
    for (double &link : chain)
        link = 1;
    std::vector<int> rare;
    // needs: `rare`
    for (int i = 0; i < n; i++)
        if (x[i] < 0)
            rare.push_back(i);
    show("containers", pairs[5].second + count[1] + flags[9] + rare.size());
}

static void objects(int n)
{
    numeric::Matrix<double> matrix(n, 2);
    auto owned = std::make_unique<double[]>(2);
    Vector step, drift;
    std::complex<double> wave = 0;
    // gives: firstprivate(step)
    for (int i = 0; i < n; i++) {
        step = Vector{x[i], 1};
        step += step;
        matrix(i, 0) = step.a;
        matrix[i][1] = step.b;
    }
    // needs: `drift`
    for (int i = 0; i < n; i++)
        drift += Vector{x[i], 1};
    // needs: `wave`
    for (int i = 0; i < n; i++)
        wave += std::complex<double>(x[i], 1);
    // needs: `owned`
    for (int i = 0; i < n; i++) {
        owned[0] = x[i];
        y[i] = owned[0] + matrix(i, 0);
    }
    show("objects", drift.a + wave.real());
}

int main()
{
    double sum = 0;
    prepare();
    show("filter", Filter().run(N));
    lambdas(N);
    references(std::vector<double>(x, x + N), sum);
    show("sum", sum);
    containers(N);
    objects(N);
}
