/* Works without end in one parallel and one serial loop. */

enum { COUNT = 100000 };

static double input[COUNT], output[COUNT], decayed[COUNT];

__attribute__((noinline)) void scale(int count)
{
    for (int i = 0; i < count; i++)
        output[i] = 1 / (input[i] + 1) + 2 / (input[i] + 2) + 3 / (input[i] + 3);
}

__attribute__((noinline)) void decay(int count)
{
    for (int i = 1; i < count; i++)
        decayed[i] = decayed[i - 1] * 0.5 + 1;
}

int main(void)
{
    for (volatile int count = COUNT;; input[0] += output[1] + decayed[1]) {
        scale(count);
        decay(count / 4);
    }
}
