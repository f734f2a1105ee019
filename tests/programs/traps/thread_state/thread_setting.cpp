// A thread_local setting is made before the loop, and the loop only reads it. Other threads see its
// default.
#include <cmath>
#include <cstdio>
#include <vector>
struct Settings {
    double gain = 1;
    static Settings &current()
    {
        thread_local Settings settings;
        return settings;
    }
};
static double amplify(double x)
{
    return std::tanh(Settings::current().gain * x);
}
int main(int argc, char **)
{
    Settings::current().gain = 1.5 + argc;
    std::vector<double> signal(200000, 0.1);
    for (int pass = 0; pass < 100; pass++)
        for (size_t i = 0; i < signal.size(); i++)
            signal[i] = amplify(signal[i] - 1e-6 * i);
    std::printf("%.6f %.6f\n", signal[100], signal[150000]);
}
