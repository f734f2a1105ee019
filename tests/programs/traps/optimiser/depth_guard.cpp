// A scope guard raises a context's depth and lowers it again.
#include <cmath>
#include <cstdio>
#include <vector>
struct Context {
    int depth = 0;
    double scale = 2;
};
struct Guard {
    Context &context;
    explicit Guard(Context &c) : context(c)
    {
        context.depth++;
    }
    ~Guard()
    {
        context.depth--;
    }
};
static double eval(Context &c, int i)
{
    Guard g(c);
    return std::sin(c.scale * i) * c.depth;
}
int main()
{
    Context context;
    std::vector<double> r(200000);
    for (int pass = 0; pass < 100; pass++)
        for (int i = 0; i < 200000; i++)
            r[i] += eval(context, i + pass);
    std::printf("%.6f %d\n", r[150000], context.depth);
}
