/* Unwind rows, against readelf and against what compilers and the C library are known to emit. */
#include "binary/cfi/cfi.h"
#include "tests/support/binaries.h"

static const char program[] =
    "int puts(const char *); void use(void *, void *);\n"
    "int plain(int n) { char text[100] = {0}; use(text, 0); puts(text); return n; }\n"
    "void realigned(int n) { _Alignas(64) char a[64]; char b[n]; use(a, b); }\n";

static Binary *build(const char *flags)
{
    return open_binary(
        compile_text("gcc", format_text("-O2 -shared -fPIC %s", flags), "library.c", program));
}

static const char *c_library(void)
{
    return g_strchomp((char *)output_of(run_program("gcc", "-print-file-name=libc.so.6")));
}

static void assert_rule(CfiRule rule, CfiRuleKind kind, int base, int offset)
{
    ck_assert_int_eq(rule.kind, kind);
    ck_assert_int_eq(rule.base, base);
    ck_assert_int_eq(rule.offset, offset);
}

START_TEST(agrees_with_readelf_on_the_c_library)
{
    Binary *binary = open_binary(c_library());
    const char *table = output_of(run_shell("readelf -wFN '%s' | awk '/ FDE /{f=1} / CIE/{f=0} "
                                            "f && $2 ~ /^r[sb]p\\+/{print $1, $2}'",
                                            c_library()));
    g_auto(GStrv) lines = g_strsplit_set(table, "\n", -1);
    int rows = 0;
    int wrong = 0;
    for (char **line = lines; **line; line++, rows++) {
        char *rule;
        const CfiRow *row = cfi_row_at(binary, g_ascii_strtoull(*line, &rule, 16));
        int base = g_str_has_prefix(rule, " rsp") ? CFI_STACK_POINTER : CFI_FRAME_POINTER;
        wrong += !row || row->cfa.kind != CFI_RULE_VALUE || row->cfa.base != base ||
                 row->cfa.offset != g_ascii_strtoll(rule + strlen(" rsp"), NULL, 10);
    }
    ck_assert_int_gt(rows, 10000);
    /* readelf also prints the rare empty row, which covers no address. */
    ck_assert_int_le(wrong, rows / 5000);
}
END_TEST

START_TEST(compact_rows_match_single_rows)
{
    Binary *binary = open_binary(c_library());
    size_t count;
    const Symbol *functions = binary_functions(binary, &count);
    int wrong = 0;
    int signal_frames = 0;
    for (size_t index = 0; index < count; index++) {
        uint64_t address = functions[index].address + functions[index].size / 2;
        CfiCompactRow compact;
        uint64_t end;
        if (!cfi_compact_row_at(binary, address, &compact, &end))
            continue;
        wrong += compact.address > address || end <= address ||
                 memcmp(&cfi_row_at(binary, end - 1)->cfa, &compact.cfa, sizeof compact.cfa) != 0;
        if (!compact.is_signal_frame)
            continue;
        /* The offsets of rsp and rip in ucontext_t. */
        assert_rule(compact.cfa, CFI_RULE_LOAD, CFI_STACK_POINTER, 160);
        assert_rule(compact.program_counter, CFI_RULE_LOAD, CFI_STACK_POINTER, 168);
        signal_frames++;
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(signal_frames, 1);
}
END_TEST

START_TEST(a_stub_has_pushed_a_word_after_eleven_bytes)
{
    Binary *binary = build("-fcf-protection=none -Wl,-z,lazy");
    uint64_t stub = function_named(binary, "puts@plt")->address;
    assert_rule(cfi_row_at(binary, stub + 6)->cfa, CFI_RULE_VALUE, CFI_STACK_POINTER, 8);
    assert_rule(cfi_row_at(binary, stub + 11)->cfa, CFI_RULE_VALUE, CFI_STACK_POINTER, 16);
    CfiCompactRow row;
    uint64_t end;
    ck_assert(cfi_compact_row_at(binary, stub + 12, &row, &end));
    ck_assert_uint_eq(row.address, stub + 11);
    ck_assert_uint_eq(end, stub + 16);
}
END_TEST

static bool read_word(void *stack, uint64_t address, uint64_t *word)
{
    if (address >= 16 * sizeof *word)
        return false;
    *word = ((const uint64_t *)stack)[address / sizeof *word];
    return true;
}

START_TEST(steps_out_of_a_realigned_frame)
{
    Binary *binary = build("-mforce-drap");
    const Symbol *function = function_named(binary, "realigned");
    const CfiRow *row = cfi_row_at(binary, function->address + function->size * 2 / 3);
    ck_assert_int_eq(row->cfa.kind, CFI_RULE_LOAD);

    uint64_t stack[16] = {[8] = 0xf4a3e, [11] = 0xca11e4};
    stack[8 + row->cfa.offset / 8] = 96;
    CfiRegisters frame = {.values[CFI_FRAME_POINTER] = 64, .known = 1 << CFI_FRAME_POINTER | 1};
    CfiRegisters caller;
    uint64_t cfa;
    ck_assert(cfi_step(row, &frame, read_word, stack, &cfa, &caller));
    ck_assert_uint_eq(caller.values[CFI_STACK_POINTER], 96);
    ck_assert_uint_eq(caller.values[CFI_FRAME_POINTER], 0xf4a3e);
    ck_assert_uint_eq(caller.values[CFI_PROGRAM_COUNTER], 0xca11e4);
    ck_assert_msg(!(caller.known & 1), "rax does not survive a call");
    frame.known = 0;
    ck_assert(!cfi_step(row, &frame, read_word, stack, &cfa, &caller));
}
END_TEST

static const char *const sections[] = {"-Wl,--no-eh-frame-hdr",
                                       "-g -fno-asynchronous-unwind-tables",
                                       "-g -gz -fno-asynchronous-unwind-tables"};

START_TEST(every_kind_of_section_gives_the_same_rows)
{
    Binary *usual = build("");
    Binary *other = build(sections[_i]);
    const Symbol *expected = function_named(usual, "plain");
    uint64_t start = function_named(other, "plain")->address;
    for (uint64_t offset = 0; offset < expected->size; offset++)
        assert_rule(cfi_row_at(other, start + offset)->cfa, CFI_RULE_VALUE,
                    cfi_row_at(usual, expected->address + offset)->cfa.base,
                    cfi_row_at(usual, expected->address + offset)->cfa.offset);
    ck_assert_int_gt(cfi_row_at(other, start + expected->size / 2)->cfa.offset, 8);
}
END_TEST

START_TEST(the_entry_point_is_outermost)
{
    Binary *binary = open_binary(compile_text("gcc", "", "empty.c", "int main(void) {}\n"));
    const CfiRow *row = cfi_row_at(binary, function_named(binary, "_start")->address + 20);
    ck_assert_int_eq(row->registers[CFI_PROGRAM_COUNTER].kind, CFI_RULE_UNDEFINED);
    ck_assert_ptr_null(cfi_row_at(binary, 0));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, agrees_with_readelf_on_the_c_library);
    tcase_add_test(tests, compact_rows_match_single_rows);
    tcase_add_test(tests, a_stub_has_pushed_a_word_after_eleven_bytes);
    tcase_add_test(tests, steps_out_of_a_realigned_frame);
    tcase_add_loop_test(tests, every_kind_of_section_gives_the_same_rows, 0,
                        G_N_ELEMENTS(sections));
    tcase_add_test(tests, the_entry_point_is_outermost);
}
