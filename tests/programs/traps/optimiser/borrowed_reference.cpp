// Each iteration copies a handle, whose plain reference count goes up and comes back down.
#include <cmath>
#include <cstdio>
#include <vector>
struct Table {
    long users = 0;
    double weight[8] = {1, 2, 3, 4, 5, 6, 7, 8};
};
class Handle
{
    Table *table;

  public:
    explicit Handle(Table *t) : table(t)
    {
        table->users++;
    }
    Handle(const Handle &other) : table(other.table)
    {
        table->users++;
    }
    ~Handle()
    {
        table->users--;
    }
    const Table *operator->() const
    {
        return table;
    }
};
__attribute__((noinline)) static double score(Handle h, int i)
{
    return std::sin(h->weight[i & 7] * i);
}
int main()
{
    Table table;
    Handle handle(&table);
    std::vector<double> result(200000);
    for (int pass = 0; pass < 100; pass++)
        for (int i = 0; i < 200000; i++)
            result[i] += score(handle, i + pass);
    std::printf("%.6f, %ld users\n", result[150000], table.users);
}
