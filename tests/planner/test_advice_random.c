/* Random loops over shared scalars. The text alone settles those, so whatever gets a pragma must
 * keep its answer, even though every loop is claimed to be parallel. */
#include "planner/edits/adviser.h"
#include "tests/support/harness.h"

enum { LOOPS = 400, LINES_PER_LOOP = 3, MAX_NESTING = 2 };

static const char PRELUDE[] =
    "int printf(const char *, ...); unsigned x[40], y[40];"
    "static void set(unsigned *to, unsigned v) { *to = v; }"
    "static void maybe(unsigned *to, unsigned v) { if (v & 1) return; *to = v; }\n";

#define pick(random, ...)                                  \
    ((const char *const[]){__VA_ARGS__})[g_rand_int_range( \
        random, 0, (int)G_N_ELEMENTS(((const char *const[]){__VA_ARGS__})))]

static const char *random_value(GRand *random)
{
    return pick(random, "x[i]", "x[i]", "i", "3", "x[i] + i", "a", "b", "(a ^ x[i])");
}

static const char *random_condition(GRand *random)
{
    return pick(random, "x[i] & 2", "i == 0", "yes", "!yes", "a > 9", "x[i] > b", "i < 30");
}

static const char *random_action(GRand *random)
{
    const char *variable = pick(random, "a", "b");
    const char *value = random_value(random);
    const char *form =
        pick(random, "V = E;", "V = E;", "V = E;", "V += E;", "V++;", "V = E - V;", "V |= E;",
             "if (E > V) V = E;", "V = V < E ? V : E;", "y[i] += V;", "y[i] += V;", "set(&V, E);",
             "maybe(&V, E);", "y[i] += x[i] & 1 && (V = E);");
    GString *text = g_string_new(form);
    g_string_replace(text, "V", variable, 0);
    g_string_replace(text, "E", value, 0);
    return keep(g_string_free(text, FALSE), g_free);
}

static const char *random_block(GRand *random, int depth)
{
    const char *block = "";
    for (int count = g_rand_int_range(random, 1, 4); count > 0; count--) {
        const char *form =
            depth == MAX_NESTING
                ? "A"
                : pick(random, "A", "A", "A", "A", "A", "A", "if (C) B", "if (C) B else B",
                       "if (C) continue;", "for (int j = 0; j < yes * 2; j++) B",
                       "for (int j = 0; j < !yes; j++) B", "for (int j = 0; j < i % 3; j++) B",
                       "for (int j = 0; j < 2; j++) { if (C) break; B }",
                       "switch (x[i] % 3) { case 0: B case 1: B break; }");
        for (; *form; form++) {
            const char *part = *form == 'A'   ? random_action(random)
                               : *form == 'B' ? random_block(random, depth + 1)
                               : *form == 'C' ? random_condition(random)
                                              : format_text("%c", *form);
            block = format_text("%s%s", block, part);
        }
    }
    return format_text("{ %s }", block);
}

/* Each loop is on a line of its own, below one that a pragma can be added to. */
static char **random_program(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) text = g_string_new(PRELUDE);
    g_autoptr(GString) calls = g_string_new(NULL);
    for (int loop = 0; loop < LOOPS; loop++) {
        const char *body = random_block(random, g_rand_int_range(random, 0, MAX_NESTING + 1));
        g_string_append_printf(text,
                               "void f%d(int yes) { unsigned a = 5, b = 7, s = 0; for (int r = 0; "
                               "r < %s; r++) { s++;\n"
                               "for (int i = 0; i < 40; i++) %s\n",
                               loop, pick(random, "1", "2"), body);
        g_string_append_printf(text,
                               "} for (int i = 0; i < 40; i++) s = s * 3 + y[i], y[i] = 0;"
                               "printf(\"%d %%u\\n\", s + %s); }\n",
                               loop, pick(random, "0", "a", "a * 99 + b"));
        g_string_append_printf(calls, "f%d(1);", loop);
    }
    g_string_append_printf(
        text, "int main(void) { for (int i = 0; i < 40; i++) x[i] = i * 37 %% 23; %s }\n",
        calls->str);
    return keep(g_strsplit(text->str, "\n", -1), (GDestroyNotify)g_strfreev);
}

static int paste_pragmas(char **lines)
{
    const char *text = keep(g_strjoinv("\n", lines), g_free);
    Adviser *adviser = keep(adviser_new(), (GDestroyNotify)adviser_free);
    adviser_add_source(adviser, "/a.c", text, strlen(text));
    Finding finding = finding_unknown(NULL);
    finding.verdict = VERDICT_DOALL;
    int pasted = 0;
    for (int line = LINES_PER_LOOP; line <= LOOPS * LINES_PER_LOOP; line += LINES_PER_LOOP) {
        Advice advice = adviser_advise(
            adviser,
            &(AdviceRequest){.file = "/a.c", .line = line, .finding = &finding, .cores = 3});
        if (advice.pragma) {
            g_autofree char *loop = lines[line - 1];
            lines[line - 1] = g_strconcat(advice.pragma, "\n", loop, NULL);
            pasted++;
        }
        advice_clear(&advice);
    }
    return pasted;
}

static char **output_lines(const char *flags, char **lines)
{
    const char *program = compile_text("gcc", flags, "a.c", keep(g_strjoinv("\n", lines), g_free));
    const char *output =
        output_of(run_program("env", "OMP_NUM_THREADS=3", "OMP_WAIT_POLICY=passive", program));
    return keep(g_strsplit(output, "\n", -1), (GDestroyNotify)g_strfreev);
}

START_TEST(every_pragma_keeps_the_answer)
{
    char **lines = random_program(_i);
    char **serial = output_lines("-O0 -w", lines);
    ck_assert_int_gt(paste_pragmas(lines), LOOPS / 5);
    char **parallel = output_lines("-O0 -w -fopenmp", lines);
    for (int loop = 0; loop < LOOPS; loop++)
        ck_assert_msg(strcmp(serial[loop], parallel[loop]) == 0, "the answer changed:\n%s\n%s\n%s",
                      lines[loop * LINES_PER_LOOP + 1], lines[loop * LINES_PER_LOOP + 2],
                      lines[loop * LINES_PER_LOOP + 3]);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_pragma_keeps_the_answer, 0, 2);
}
