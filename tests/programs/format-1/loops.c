enum { COUNT = 20000 };
double values[COUNT], decayed[COUNT];
volatile double result;

__attribute__((noipa)) void scale(void)
{
    for (int i = 0; i < COUNT; i++)
        values[i] = 1 / (values[i] + 1) + 2 / (values[i] + 2) + 3 / (values[i] + 3);
}

__attribute__((noipa)) void decay(void)
{
    for (int i = 1; i < COUNT; i++)
        decayed[i] = decayed[i - 1] * 0.5 + 1;
}

__attribute__((noipa)) double sum(void)
{
    double total = 0;
    for (int i = 0; i < COUNT; i++)
        total += 1 / values[i];
    return total;
}

int main(int argc, char **argv)
{
    for (long round = 0; argc > 1 || round < 4000; round++) {
        scale();
        decay();
        result = sum();
    }
}
