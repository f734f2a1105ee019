// Containers and streams. tests/planner/test_rewrite.c explains the comments.
#include "work.h"

#include <iostream>
#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

static std::unordered_map<int, unsigned> known, rounded, numbers;
static std::map<std::pair<int, int>, unsigned> products;

static std::string label(int seed)
{
    return "item " + std::to_string(work(seed));
}

static void appends(int n)
{
    std::vector<std::string> labels;
    std::map<unsigned, int> first_with;
    // flow=labels edits: `ordered`
    for (int i = 0; i < n; i++)
        labels.push_back(label(i));
    // state=write@<<~labels edits: `ordered`
    for (int i = 0; i < n; i++) {
        unsigned value = work(i);
        std::cout << labels[i] << ' ' << value << '\n';
    }
    // flow=first_with edits: `ordered`
    for (int i = 0; i < n; i++) {
        unsigned value = work(i) % 20;
        first_with.emplace(value, i);
    }
    std::cout << first_with.begin()->second << '\n';
}

static void walks(int n)
{
    std::list<unsigned> chain(n, 3);
    std::map<int, unsigned> tree = {{-1, 0}};
    std::vector<int> histogram(8);
    unsigned long sum = 0;
    for (int i = 0; i < n; i++)
        tree[i] = i;
    // exit edits: Count the items
    for (auto &entry : tree)
        entry.second = work(entry.first);
    // flow=it exit edits: Count the items
    for (auto it = chain.begin(); it != chain.end(); ++it) {
        sum += work(*it);
    }
    // reduced=histogram edits: merge the copies
    for (int i = 0; i < n; i++)
        histogram[work(i) % 8]++;
    std::cout << tree[7] << ' ' << sum << ' ' << histogram[2] << '\n';
}

static unsigned remembered(int key)
{
    auto found = known.find(key);
    if (found != known.end())
        return found->second;
    unsigned value = work(key);
    known[key] = value;
    return value;
}

static unsigned product(int a, int b)
{
    auto key = std::make_pair(a, b);
    if (!products.count(key))
        products[key] = work(a * b);
    return products[key];
}

static unsigned roughly(int key)
{
    if (!rounded.count(key / 4))
        rounded[key / 4] = work(key);
    return rounded[key / 4];
}

static unsigned number_of(int key)
{
    if (!numbers.count(key))
        numbers.emplace(key, numbers.size());
    return numbers.at(key);
}

static void tables(int n)
{
    std::vector<unsigned> out(n);
    // flow=known@known[key]~= flow=?@known.find edits: behind a lock
    for (int i = 0; i < n; i++)
        out[i] += remembered(i / 2);
    // flow=products@products[key]~= edits: behind a lock
    for (int i = 0; i < n; i++)
        out[i] += work(product(i % 9, i % 4));
    // flow=rounded@4]~= lacks: behind a lock
    for (int i = 0; i < n; i++)
        out[i] += work(roughly(i % 50));
    // flow=numbers@numbers.emplace lacks: behind a lock
    for (int i = 0; i < n; i++)
        out[i] += work(number_of(i * 7 % 50));
    unsigned long check = 0;
    for (unsigned value : out)
        check = check * 31 + value;
    std::cout << check << '\n';
}

int main()
{
    int n = item_total;
    appends(n);
    walks(n);
    tables(n);
}
