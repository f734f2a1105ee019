/* Works without end in one parallel and one serial loop. With "threads", two threads do. */
#include <pthread.h>
#include <string.h>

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

static void *serve(void *unused)
{
    for (volatile int count = COUNT;; input[0] += output[1] + decayed[1]) {
        scale(count);
        decay(count / 4);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc > 1 && strcmp(argv[1], "threads") == 0)
        pthread_create(&thread, NULL, serve, NULL);
    serve(NULL);
}
