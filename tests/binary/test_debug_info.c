/* Lines, inlined frames and variables from each compiler and each form of DWARF. */
#include "binary/cfi/cfi.h"
#include "binary/internal.h"
#include "tests/support/binaries.h"

#include <sys/resource.h>
#include <unistd.h>

static const char header[] =
    "static __attribute__((noinline)) double total(const double *a, int n) {\n"
    "    double sum = 0;\n"
    "    for (int i = 0; i < n; i++) sum += a[i];\n"
    "    return sum;\n"
    "}\n"
    "static inline __attribute__((always_inline)) double ratio(double x) {\n"
    "    return 3 / x;\n"
    "}\n";

static const char program[] =
    "#include \"a folder/\xc3\xa9.h\"\n"
    "struct Pair { long first, second; }; void abort(void); double *volatile escaped;\n"
    "__attribute__((noinline, used)) double work(double *values, int n, struct Pair pair) {\n"
    "    double scratch[8][16];\n"
    "    escaped = *scratch; if (n < -5) abort();\n"
    "    for (int i = 0; i < n; i++)\n"
    "        scratch[0][i] = ratio(values[i]) + pair.second;\n"
    "    return total(*scratch, n) + pair.first;\n"
    "}\n"
    "int main(int n, char **v) { return work((double *)v, n, (struct Pair){n, n}); }\n";

static const char inlined_frames[] = "work program.c:7 > ratio \xc3\xa9.h:7";

static Binary *build(const char *command)
{
    write_file("a folder/\xc3\xa9.h", header);
    write_file("program.c", program);
    output_of(run_shell("%s", command));
    return open_binary("a.out");
}

/* Unrefs `variables`. */
static Variable variable_named(GArray *variables, const char *name)
{
    keep(variables, (GDestroyNotify)g_array_unref);
    for (unsigned index = 0; index < variables->len; index++)
        if (g_str_equal(g_array_index(variables, Variable, index).name, name))
            return g_array_index(variables, Variable, index);
    ck_abort_msg("no variable %s", name);
}

static const char *const builds[] = {
    "gcc -O2 -gdwarf-5 program.c",
    "gcc -O2 -gdwarf-4 -fdebug-types-section program.c",
    "gcc -O2 -gdwarf-3 -fno-omit-frame-pointer program.c",
    "gcc -O2 -g -flto program.c",
    "gcc -O2 -g -gz -ffunction-sections -Wl,--gc-sections program.c",
    "gcc -O2 -g program.c && objcopy --compress-debug-sections=zstd a.out",
    "gcc -O2 -g program.c && objcopy --compress-debug-sections=zlib-gnu a.out",
    "gcc -O2 -gdwarf-5 -gsplit-dwarf program.c",
    "gcc -O2 -gdwarf-4 -gsplit-dwarf program.c",
    "gcc -O2 -gdwarf-4 -gsplit-dwarf program.c && dwp -e a.out && rm *.dwo",
    "gcc -O2 -g program.c && cp a.out twin && dwz -m shared.debug a.out twin",
    "clang -O2 -gdwarf-5 -ffunction-sections program.c",
    "clang -O2 -gdwarf-4 -fno-omit-frame-pointer program.c",
    "clang -O2 -gdwarf-5 -gsplit-dwarf -c program.c && clang program.o",
};

START_TEST(reads_every_form)
{
    Binary *binary = build(builds[_i]);
    uint64_t entry = function_named(binary, "work")->address;
    uint64_t inside = address_with_frames(binary, "work", inlined_frames);
    size_t count;
    const SourceFrame *frames = debug_frames(binary, inside, &count);
    ck_assert_str_eq(frames[1].file, scratch_path("a folder/\xc3\xa9.h"));
    ck_assert_int_eq(frames[0].column, 25);
    ck_assert_int_eq(frames[1].column, 14);
    ck_assert_int_eq(frames[1].function_line, 6);
    ck_assert_uint_ne(frames[0].instance, frames[1].instance);
    ck_assert_int_eq(debug_language(binary, inside), LANGUAGE_C);
    ck_assert_ptr_null(debug_missing_reason(binary, inside));
    address_with_frames(binary, "total", "total \xc3\xa9.h:3");
    address_with_frames(binary, "main", "main program.c:10");

    Variable values = variable_named(debug_variables(binary, entry), "values");
    ck_assert(values.is_parameter && values.kind == VARIABLE_POINTER);
    ck_assert_uint_eq(values.size, sizeof(double *));
    ck_assert(values.place == PLACE_REGISTER && values.dwarf_register == 5);
    ck_assert_int_eq(variable_named(debug_variables(binary, inside), "x").depth, 1);

    Variable scratch = variable_named(debug_frame_variables(binary, entry), "scratch");
    ck_assert_int_eq(scratch.kind, VARIABLE_ARRAY);
    ck_assert_uint_eq(scratch.size, 1024);
    ck_assert_int_eq(scratch.place, PLACE_CFA);
    ck_assert(scratch.offset <= -1024 - 8 && scratch.offset >= -1024 - 80);
}
END_TEST

START_TEST(lists_each_piece)
{
    Binary *binary = build("gcc -O2 -g program.c");
    g_autoptr(GArray) variables = debug_variables(binary, function_named(binary, "work")->address);
    g_autoptr(GString) pieces = g_string_new(NULL);
    for (unsigned index = 0; index < variables->len; index++) {
        const Variable *variable = &g_array_index(variables, Variable, index);
        ck_assert_str_ne(variable->name, "x");
        if (variable->is_piece)
            g_string_append_printf(pieces, "%s+%d:%d=r%d ", variable->name,
                                   (int)variable->piece_offset, (int)variable->size,
                                   variable->dwarf_register);
    }
    ck_assert_str_eq(pieces->str, "pair+0:8=r1 pair+8:8=r2 ");
}
END_TEST

static const char *const frame_bases[][2] = {
    {"gcc", "-O0"}, {"clang", "-O0"}, {"clang", "-O2 -fomit-frame-pointer"}};

START_TEST(frame_offsets_are_those_of_the_running_program)
{
    const char *path = compile_text(
        frame_bases[_i][0], format_text("-g %s", frame_bases[_i][1]), "offset.c",
        "#include <stdio.h>\n#include <unwind.h>\n"
        "static char *volatile seen, *cfa;\n"
        "static _Unwind_Reason_Code note(struct _Unwind_Context *frame, void *depth) {\n"
        "    if (++*(int *)depth == 2) cfa = (char *)_Unwind_GetCFA(frame);\n"
        "    return 0; }\n"
        "int main(void) { char mark[200]; int depth = 0; seen = mark;\n"
        "    _Unwind_Backtrace(note, &depth); printf(\"%td\", seen - cfa); }\n");
    Binary *binary = open_binary(path);
    Variable mark = variable_named(
        debug_frame_variables(binary, function_named(binary, "main")->address), "mark");
    ck_assert_int_eq(mark.place, PLACE_CFA);
    ck_assert_int_eq(mark.offset, g_ascii_strtoll(output_of(run_program(path)), NULL, 10));
}
END_TEST

START_TEST(reads_fortran_procedures)
{
    Binary *binary =
        open_binary(compile_text("gfortran", "-O0 -g", "solver.f90",
                                 "module solver\ncontains\n"
                                 "subroutine relax(a, n)\n"
                                 "  real(8) a(n), w(-2:5, 3)\n"
                                 "  real(8), allocatable :: z(:)\n"
                                 "  w = a(1); z = a; call inner()\n"
                                 "contains\n"
                                 "  subroutine inner()\n"
                                 "    print *, 1\n"
                                 "  end subroutine\nend subroutine\nend module\nend\n"));
    uint64_t address = address_with_frames(binary, "__solver_MOD_relax", "relax solver.f90:6");
    address_with_frames(binary, "inner", "inner solver.f90:9");
    ck_assert_int_eq(debug_language(binary, address), LANGUAGE_FORTRAN);
    Variable w = variable_named(debug_variables(binary, address), "w");
    ck_assert_int_eq(w.kind, VARIABLE_ARRAY);
    ck_assert_uint_eq(w.size, 192);
    ck_assert_uint_eq(variable_named(debug_variables(binary, address), "z").size, 0);
    ck_assert_int_eq(variable_named(debug_variables(binary, address), "a").place, PLACE_BEHIND_CFA);
}
END_TEST

START_TEST(qualifies_cxx_names)
{
    Binary *binary =
        open_binary(compile_text(_i ? "clang++" : "g++", "-O0 -g", "grid.cpp",
                                 "namespace mesh { template <class T> struct Grid { T cell;\n"
                                 "    void add(const T &step) { cell += step; } }; }\n"
                                 "int main() { mesh::Grid<double> grid{}; grid.add(1); }\n"));
    uint64_t address = address_with_frames(binary, "_ZN4mesh4Grid", "mesh::Grid::add grid.cpp:2");
    ck_assert_int_eq(debug_language(binary, address), LANGUAGE_CXX);
    ck_assert_int_eq(variable_named(debug_variables(binary, address), "step").kind,
                     VARIABLE_REFERENCE);
    ck_assert(variable_named(debug_variables(binary, address), "this").is_artificial);
}
END_TEST

START_TEST(reads_rust)
{
    Binary *binary = open_binary(
        compile_text("rustc", "-O -g -C prefer-dynamic", "scale.rs",
                     "#[no_mangle] #[inline(never)] pub fn scale(x: f64, k: f64) -> f64 {\n"
                     "    x * k\n}\n"
                     "fn main() { std::hint::black_box(scale as fn(f64, f64) -> f64); }\n"));
    uint64_t address = address_with_frames(binary, "scale", "scale scale.rs:2");
    ck_assert_int_eq(debug_language(binary, address), LANGUAGE_RUST);
    ck_assert_int_eq(variable_named(debug_variables(binary, address), "k").kind, VARIABLE_REAL);
}
END_TEST

START_TEST(an_epilogue_does_not_end_the_lines)
{
    Binary *binary = open_binary(compile_text(
        "gcc", "-gdwarf-5", "rows.s",
        ".file 1 \"rows.c\"\n.globl main\n.type main, @function\nmain:\n"
        ".loc 1 10\nnop\n.loc 1 11 0 epilogue_begin\nnop\n.loc 1 12\nret\n.size main, .-main\n"
        ".section .note.GNU-stack\n"));
    ck_assert_str_eq(frames_text(binary, function_named(binary, "main")->address + 1),
                     "main rows.c:11");
}
END_TEST

static void *read_all_frames(void *binary)
{
    const Symbol *work = function_named(binary, "work");
    size_t inlined = 0;
    for (uint64_t address = work->address; address < work->address + work->size; address++) {
        size_t count;
        debug_frames(binary, address, &count);
        g_array_unref(debug_variables(binary, address));
        inlined += count == 2 && cfi_row_at(binary, address);
    }
    return GSIZE_TO_POINTER(inlined);
}

START_TEST(threads_get_the_same_answers)
{
    Binary *binary = build("gcc -O2 -g program.c");
    GThread *threads[4];
    for (size_t index = 0; index < G_N_ELEMENTS(threads); index++)
        threads[index] = g_thread_new("reader", read_all_frames, binary);
    void *expected = read_all_frames(open_binary("a.out"));
    ck_assert_ptr_nonnull(expected);
    for (size_t index = 0; index < G_N_ELEMENTS(threads); index++)
        ck_assert_ptr_eq(g_thread_join(threads[index]), expected);
}
END_TEST

static const char *file_of_total(const char *program_path)
{
    Binary *binary = open_binary(program_path);
    size_t count;
    return debug_frames(binary, function_named(binary, "total")->address, &count)->file;
}

static const char *const builds_before_a_move[] = {
    "gcc -O2 -g program.c -o bin/a.out",
    "clang -O2 -g program.c -o bin/a.out",
    "cd bin && gcc -O2 -g \"$(dirname \"$PWD\")\"/program.c",
    "gcc -O2 -g -ffile-prefix-map=\"$PWD\"=. program.c -o bin/a.out",
};

START_TEST(follows_a_source_tree_that_moved)
{
    write_file("old/a folder/\xc3\xa9.h", header);
    write_file("old/program.c", program);
    output_of(run_shell("mkdir old/bin && (cd old && %s) && mkdir far && mv old far/new",
                        builds_before_a_move[_i]));
    const char *moved_header = scratch_path("far/new/a folder/\xc3\xa9.h");
    ck_assert_str_eq(file_of_total("far/new/bin/a.out"), moved_header);

    output_of(run_shell("mv far/new/bin/a.out ."));
    ck_assert_int_eq(chdir("far/new"), 0);
    ck_assert_str_eq(file_of_total("../../a.out"), moved_header);

    output_of(run_shell("sed -i 's/total/other/; s/work/rest/; s/main/side/' program.c */*.h"));
    assert_lacks(file_of_total("../../a.out"), "far/new");
}
END_TEST

static long anonymous_kilobytes(void)
{
    g_autofree char *status = NULL;
    ck_assert(g_file_get_contents("/proc/self/status", &status, NULL, NULL));
    return strtol(strstr(status, "RssAnon:") + strlen("RssAnon:"), NULL, 10);
}

static const char *const formats[] = {"zlib", "zstd"};

START_TEST(large_compressed_section_stays_out_of_memory)
{
    const size_t size = 24000000;
    build("gcc -g program.c");
    output_of(run_shell("yes 123456789 | head -c %zu >text && "
                        "objcopy --add-section .debug_macinfo=text a.out && "
                        "objcopy --compress-debug-sections=%s a.out",
                        size, formats[_i]));
    ElfSection *section = elf_image_section(open_binary("a.out")->image, ".debug_macinfo");
    ck_assert_uint_lt(section->stored.left, size / 10);
    long before = anonymous_kilobytes();
    Cursor contents = elf_section_contents(section);
    ck_assert_int_lt(anonymous_kilobytes() - before, 12000);
    ck_assert_uint_eq(contents.left, size);
    ck_assert_mem_eq(contents.next + size - 10, "123456789\n", 11);

    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){size / 2, size / 2}), 0);
    section = elf_image_section(open_binary("a.out")->image, ".debug_macinfo");
    ck_assert(memcmp(elf_section_contents(section).next, contents.next, size) == 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, follows_a_source_tree_that_moved, 0,
                        G_N_ELEMENTS(builds_before_a_move));
    tcase_add_loop_test(tests, large_compressed_section_stays_out_of_memory, 0,
                        G_N_ELEMENTS(formats));
    tcase_add_loop_test(tests, reads_every_form, 0, G_N_ELEMENTS(builds));
    tcase_add_test(tests, lists_each_piece);
    tcase_add_loop_test(tests, frame_offsets_are_those_of_the_running_program, 0,
                        G_N_ELEMENTS(frame_bases));
    tcase_add_test(tests, reads_fortran_procedures);
    tcase_add_loop_test(tests, qualifies_cxx_names, 0, 2);
    tcase_add_test(tests, reads_rust);
    tcase_add_test(tests, an_epilogue_does_not_end_the_lines);
    tcase_add_test(tests, threads_get_the_same_answers);
}
