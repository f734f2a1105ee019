// As spawned.c, with methods, references and containers.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

static long churn(long seed)
{
    for (int i = 0; i < 60; i++)
        seed = (seed * 31 + 7) % 1000003;
    return seed;
}

struct Branch {
    long value = 0;
    std::vector<Branch> children;

    void grow(int count, long seed)
    {
        value = churn(seed);
        children.resize(count > 3 ? 3 : 0);
        for (Branch &child : children) {
            seed = seed * 5 % 1000003 + 1;
            child.grow(count / 3, seed);
        }
    }

    double weigh() const
    {
        double total = 1.0 / double(churn(value) + 1);
        for (const auto &child : children)
            total += child.weigh();
        return total;
    }
};

struct Node {
    long value;
    std::unique_ptr<Node> left, right;
};

static std::unique_ptr<Node> build(int count, long seed)
{
    if (count == 0)
        return nullptr;
    auto node = std::make_unique<Node>();
    node->value = churn(seed);
    node->left = build(count / 2, 2 * seed);
    node->right = build((count - 1) / 2, 2 * seed + 1);
    return node;
}

static long height(const Node *node)
{
    if (!node)
        return 0;
    long own = churn(node->value) % 5;
    return own + std::max(height(node->left.get()), height(node->right.get()));
}

static std::vector<long> join(const std::vector<long> &first, const std::vector<long> &second)
{
    std::vector<long> both(first.size() + second.size());
    std::merge(first.begin(), first.end(), second.begin(), second.end(), both.begin());
    return both;
}

static std::vector<long> sorted(const std::vector<long> &data, size_t low, size_t high)
{
    if (high - low == 1)
        return {data[low]};
    size_t middle = (low + high) / 2;
    auto first = sorted(data, low, middle);
    auto second = sorted(data, middle, high);
    return join(first, second);
}

static long trap_throw(int left, long sum)
{
    if (left == 0 && churn(sum) < 0)
        throw std::range_error("negative");
    if (left == 0)
        return churn(sum);
    return trap_throw(left - 1, sum) + trap_throw(left - 1, sum + left);
}

static void trap_append(int left, long sum, std::vector<long> &leaves)
{
    if (left == 0) {
        leaves.push_back(churn(sum));
        return;
    }
    trap_append(left - 1, sum, leaves);
    trap_append(left - 1, sum + left, leaves);
}

int main(int argc, char **argv)
{
    std::string name = argv[argc - 2];
    int size = std::atoi(argv[argc - 1]), levels = int(std::log2(size));
    std::vector<long> numbers;
    for (long i = 0; i < size; i++)
        numbers.push_back(i * i * 7919 % 1000003);
    long answer = 0;
    double real = 0;
    Branch root;
    if (name == "grow" || name == "weigh") {
        root.grow(size, 1);
        real = root.weigh();
    }
    if (name == "build" || name == "height") {
        auto tree = build(size, 1);
        answer = height(tree.get());
    }
    if (name == "sorted")
        numbers = sorted(numbers, 0, numbers.size());
    if (name == "trap_append")
        trap_append(levels, 0, numbers);
    try {
        if (name == "trap_throw")
            answer = trap_throw(levels, 0);
    } catch (const std::range_error &) {
        answer = -1;
    }
    for (long number : numbers)
        answer = (answer * 3 + number) % 1000000007;
    std::printf("%ld %a\n", answer, real);
}
