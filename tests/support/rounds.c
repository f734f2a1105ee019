/* Runs a test again, with longer programs, until the sampler has seen what the test waits for. */
#include "tests/support/rounds.h"

#include "tests/support/harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_ROUNDS = 10, ROUNDS_AT_EACH_SCALE = 2, STATUS_NOT_SEEN = 77 };

static int round_number;

int time_scale(void)
{
    return 1 << round_number / ROUNDS_AT_EACH_SCALE;
}

void rounds_start(void)
{
    for (;; round_number++) {
        g_autofree char *scale = g_strdup_printf("%d", time_scale());
        g_setenv("TIME_SCALE", scale, TRUE);
        pid_t round = fork();
        if (round == 0)
            return;
        int status = 0;
        ck_assert_int_eq(waitpid(round, &status, 0), round);
        if (WIFSIGNALED(status))
            raise(WTERMSIG(status));
        if (WEXITSTATUS(status) != STATUS_NOT_SEEN)
            _exit(WEXITSTATUS(status));
    }
}

void not_seen(const char *file, int line, const char *message)
{
    const char *most = g_getenv("TEST_ROUNDS");
    if (round_number + 1 >= (most ? g_ascii_strtoll(most, NULL, 10) : MOST_ROUNDS))
        ck_abort_msg("%s:%d, in all %d rounds: %s", file, line, round_number + 1, message);
    printf("AGAIN %s:%d:%s: %.*s\n", file, line, tcase_name(),
           (int)MIN(strcspn(message, "\n"), 200), message);
    exit(STATUS_NOT_SEEN);
}

void require_in_range(const char *file, int line, const char *name, double value, double low,
                      double high)
{
    if (!(value >= low && value <= high))
        not_seen(file, line, format_text("%s is %g, not from %g to %g", name, value, low, high));
}
