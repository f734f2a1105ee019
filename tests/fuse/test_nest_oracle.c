/* The brute-force oracle, on loops whose answers are known. */
#include "tests/support/harness.h"

static const char preamble[] =
    "#include \"tests/nests/oracle.h\"\n"
    "float a[200][200], s;\n"
    "#define FOR(loop, i) trace_enter(loop); for (int i = 10; i < 110; i++) { trace_iteration();\n"
    "#define END } trace_leave();\n"
    "#define R(cell) trace_read(__COUNTER__, &cell, 4);\n"
    "#define L(cell) trace_load(__COUNTER__, &cell, 4);\n"
    "#define W(cell) trace_write(__COUNTER__, &cell, TRACE_DATA);\n"
    "#define S(cell) trace_write(__COUNTER__, &cell, TRACE_SCRATCH);\n"
    "#define U(cell, operation) trace_update(__COUNTER__, &cell, operation, 4);\n";

static const struct {
    const char *code;
    const char *answer; /* the verdict, self-parallelism and conflict rate of the outer loop */
} loops[] = {
    {"FOR(0, i) R(a[0][i]) W(a[0][i]) END", "doall 100.00 0.00"},
    {"FOR(0, i) R(a[0][i - 1]) W(a[0][i]) END", "serial 1.00 0.99"},
    {"FOR(0, i) R(a[1][i]) W(s) R(s) R(a[0][i - 1]) W(a[0][i]) END", "serial 1.98 0.99"},
    {"FOR(0, i) L(a[1][i]) W(s) R(s) L(a[0][i - 1]) W(a[0][i]) END", "serial 1.00 0.99"},
    {"FOR(0, i) R(a[0][i - 10]) W(a[0][i]) END", "doacross 10.00 0.90"},
    {"FOR(0, i) R(a[0][i + 1]) W(a[0][i]) END", "doacross 100.00 0.99"},
    {"FOR(0, i) R(a[0][i]) U(s, '+') END", "reduction 100.00 0.00"},
    {"FOR(0, i) U(s, '+') U(s, '*') END", "serial 1.00 0.99"},
    {"FOR(0, i) U(s, '+') R(s) W(a[0][i]) END", "serial 1.98 0.99"},
    {"FOR(0, i) R(a[0][i]) W(s) R(s) W(a[1][i]) END", "doall 100.00 0.00"},
    {"FOR(0, i) if (i % 2 == 0) { R(a[0][i]) W(s) } END", "doacross 62.50 0.98"},
    {"FOR(0, i) S(a[1][i % 3]) R(a[1][i % 3]) W(a[0][i]) END", "doall 100.00 0.00"},
    {"FOR(0, i) R(a[1][0]) W(s) R(s) S(a[1][0]) END", "serial 1.00 0.99"},
    {"FOR(0, i) R(a[0][i % 75]) W(a[0][i % 75]) END", "doacross 50.00 0.25"},
    {"FOR(0, i) R(a[0][i]) W(a[1][i == 50 ? 20 : i]) END", "doacross 100.00 0.01"},
    {"FOR(0, i) FOR(1, j) R(a[i][j - 1]) W(a[i][j]) END END", "doall 100.00 0.00"},
    {"FOR(0, i) FOR(1, j) R(a[i - 1][j]) R(a[i][j - 1]) W(a[i][j]) END END", "doacross 50.25 0.99"},
};

START_TEST(known_loops_get_their_answers)
{
    g_autoptr(GString) text = g_string_new(preamble);
    g_string_append(text, "int main(void) {\n");
    for (size_t index = 0; index < G_N_ELEMENTS(loops); index++)
        g_string_append_printf(text, "%s trace_report(%zu);\n", loops[index].code, index);
    g_string_append(text, "}\n");
    const char *flags =
        format_text("-I'%s' '%s'", source_path("."), source_path("tests/nests/oracle.c"));
    const char *program = compile_text("gcc", flags, "loops.c", text->str);
    const char *answers = format_text("\n%s", output_of(run_program(program)));
    for (size_t index = 0; index < G_N_ELEMENTS(loops); index++)
        assert_contains(answers, format_text("\n%zu 0 %s", index, loops[index].answer));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, known_loops_get_their_answers);
}
