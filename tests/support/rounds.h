/* For what only a real sampler or tracer can show. A busy machine may hide such a thing from one
 * recording, so its absence does not fail the test: the test starts again in a new directory, and
 * its programs run longer, until it is seen. What must never happen takes a plain assertion, which
 * holds in every round. TEST_ROUNDS in the environment changes the limit of ten rounds. */
#pragma once

/* How many times longer the programs run in this round. They have it as TIME_SCALE. */
int time_scale(void);

#define require_seen(condition, ...) \
    ((condition) ? (void)0 : not_seen(__FILE__, __LINE__, format_text(__VA_ARGS__)))
#define require_seen_between(value, low, high) \
    require_in_range(__FILE__, __LINE__, #value, (double)(value), low, high)
#define require_seen_above(value, low) require_seen_between(value, low, G_MAXDOUBLE)
#define require_seen_below(value, high) require_seen_between(value, -G_MAXDOUBLE, high)
#define require_seen_near(value, expected, tolerance) \
    require_seen_between(value, (expected) - (tolerance), (expected) + (tolerance))
#define require_seen_text(text, expected) \
    require_seen(g_strcmp0(text, expected) == 0, "%s is %s, not %s", #text, text, expected)
#define require_seen_part(text, part) \
    require_seen(strstr(text, part), "no \"%s\" in: %.3000s", part, text)

_Noreturn void not_seen(const char *file, int line, const char *message);
void require_in_range(const char *file, int line, const char *name, double value, double low,
                      double high);
/* For the runner. Returns in a new process for each round. */
void rounds_start(void);
