/* Programs that run beside a test. Each is killed when the test ends. */
#pragma once

#include "tests/support/harness.h"

#include <sys/types.h>

typedef struct {
    pid_t pid;       /* 0 once it has been waited for */
    const char *log; /* the path of its output and its errors */
} Background;

Background *start_argv(const char *const *argv);
#define start_program(...) start_argv((const char *const[]){__VA_ARGS__, NULL})
/* Sends a signal, or none for 0, and returns its exit status. */
int stop_program(Background *program, int signal);

/* Repeats a condition until it holds, and fails the test after a minute. */
#define await(condition)                                                                  \
    for (gint64 await_start = g_get_monotonic_time(); !(condition); g_usleep(40000))      \
    ck_assert_msg(g_get_monotonic_time() - await_start < G_TIME_SPAN_MINUTE, "never: %s", \
                  #condition)

/* Starts `kremperf agent` with short windows, a high rate and a server on a free loopback port,
 * and waits until it samples. */
Background *start_agent_argv(const char *const *options);
#define start_agent(...) start_agent_argv((const char *const[]){__VA_ARGS__, NULL})
/* Such as "127.0.0.1:4242". */
const char *agent_address(const Background *agent);
pid_t analysis_pid(const Background *agent);
/* The sum of a metric's series. */
double agent_metric(const Background *agent, const char *name);

/* The body of a page on loopback; "" where there is no answer. */
const char *fetch(const char *address, const char *path);
double metric_sum(const char *exposition, const char *name);
#define pid_text(program) format_text("%d", (program)->pid)
void skip_without_bpf(void);
