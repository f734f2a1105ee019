/* Works without end in one parallel and one serial loop. */

enum { COUNT = 100000 };

static double values[COUNT], decayed[COUNT];

__attribute__((noinline)) void scale(int count)
{
    for (int i = 0; i < count; i++)
        values[i] = 1 / (values[i] + 1) + 2 / (values[i] + 2) + 3 / (values[i] + 3);
}

__attribute__((noinline)) void decay(int count)
{
    for (int i = 1; i < count; i++)
        decayed[i] = decayed[i - 1] * 0.5 + 1;
}

int main(void)
{
    for (volatile int count = COUNT;; decayed[0] = values[1] + decayed[COUNT / 4 - 1]) {
        scale(count);
        decay(count / 4);
    }
}
