#include "common/thread.h"

#include <signal.h>

enum { SIGNAL_STACK_BYTES = 64 << 10 };

typedef struct {
    GThreadFunc function;
    void *data;
} Start;

static void *run_guarded(void *data)
{
    g_autofree Start *start = data;
    char bytes[SIGNAL_STACK_BYTES];
    stack_t earlier;
    sigaltstack(&(stack_t){.ss_sp = bytes, .ss_size = sizeof bytes}, &earlier);
    void *result = start->function(start->data);
    sigaltstack(&earlier, NULL);
    return result;
}

GThread *thread_start(const char *name, GThreadFunc function, void *data)
{
    return g_thread_new(name, run_guarded, g_memdup2(&(Start){function, data}, sizeof(Start)));
}

void thread_guard_main(void)
{
    static char bytes[SIGNAL_STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = bytes, .ss_size = sizeof bytes}, NULL);
}
