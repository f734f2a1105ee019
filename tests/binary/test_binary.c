/* ELF images: segments, symbols, linkage, names, and files that are wrong or change. */
#include "binary/cfi/cfi.h"
#include "tests/support/binaries.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char program[] = "#include <stdio.h>\n"
                              "double table[100];\n"
                              "const char greeting[] = \"hello\";\n"
                              "__attribute__((noinline)) int twice(int x) { return 2 * x; }\n"
                              "int (*const chosen)(int) = twice;\n"
                              "int main(int n, char **v) { puts(v[0]); return twice(n); }\n";

static const char *build(const char *flags)
{
    return compile_text("gcc", flags, "program.c", program);
}

static uint64_t address_by_nm(const char *path, const char *name)
{
    return g_ascii_strtoull(output_of(run_shell("nm '%s' | grep ' %s$'", path, name)), NULL, 16);
}

static const char *const layouts[] = {"-O2", "-O2 -no-pie", "-O2 -static", "-O2 -fuse-ld=gold"};

START_TEST(finds_functions_and_objects)
{
    const char *path = build(layouts[_i]);
    Binary *binary = open_binary(path);
    uint64_t twice = address_by_nm(path, "twice");
    uint64_t table = address_by_nm(path, "table");
    uint64_t greeting = address_by_nm(path, "greeting");
    size_t available;
    ck_assert_str_eq(binary_function_at(binary, twice + 1)->name, "twice");
    ck_assert_ptr_null(binary_function_at(binary, table));
    ck_assert_str_eq(binary_object_at(binary, table + 799)->name, "table");
    ck_assert_uint_eq(binary_object_at(binary, table)->size, 800);
    ck_assert_str_eq((const char *)binary_bytes(binary, greeting, &available), "hello");
    ck_assert_ptr_null(binary_bytes(binary, table, &available));
    ck_assert(binary_contains(binary, table) && !binary_is_read_only(binary, table));
    ck_assert(binary_is_read_only(binary, address_by_nm(path, "chosen")));
    ck_assert_int_eq(binary_is_fixed_address(binary), _i == 1 || _i == 2);
    assert_contains(output_of(run_program("readelf", "-n", path)), binary_build_id(binary));
}
END_TEST

START_TEST(stripped_functions_keep_their_bounds)
{
    const char *path = build("-O2");
    const Symbol *named = function_named(open_binary(path), "twice");
    output_of(run_program("strip", "-o", "stripped", path));
    const Symbol *unnamed = binary_function_at(open_binary("stripped"), named->address + 1);
    ck_assert_ptr_null(unnamed->name);
    ck_assert_uint_eq(unnamed->address, named->address);
    ck_assert_uint_eq(unnamed->size, named->size);
}
END_TEST

static const char *const linkages[] = {"-O2", "-O2 -Wl,-z,now,-z,ibtplt,-z,pack-relative-relocs"};

START_TEST(resolves_slots_and_stubs)
{
    const char *path = build(linkages[_i]);
    Binary *binary = open_binary(path);
    SlotTarget target;
    ck_assert(binary_slot_target(binary, address_by_nm(path, "chosen"), &target));
    ck_assert_uint_eq(target.address, address_by_nm(path, "twice"));
    const char *slot = output_of(run_shell("readelf -rW %s | grep ' puts'", path));
    ck_assert(binary_slot_target(binary, g_ascii_strtoull(slot, NULL, 16), &target));
    ck_assert_str_eq(target.name, "puts");
    ck_assert_uint_eq(target.address, 0);
    const char *stub = output_of(run_shell("objdump -d %s | grep '<puts@plt>:'", path));
    ck_assert_uint_eq(function_named(binary, "puts@plt")->address,
                      g_ascii_strtoull(stub, NULL, 16));
}
END_TEST

START_TEST(exports_leave_out_ifuncs)
{
    Binary *binary = open_binary(compile_text("gcc", "-O2 -shared -fPIC", "library.c",
                                              "static int plain(void) { return 1; }\n"
                                              "static void *pick(void) { return plain; }\n"
                                              "int chosen(void) __attribute__((ifunc(\"pick\")));\n"
                                              "int visible(void) { return 2; }\n"));
    ck_assert_uint_eq(binary_export(binary, "visible")->address,
                      function_named(binary, "visible")->address);
    ck_assert_ptr_null(binary_export(binary, "chosen"));
    ck_assert_ptr_null(binary_export(binary, "plain"));
}
END_TEST

static const char *const names[][2] = {
    {"main", "main"},
    {"_ZN1n1M3sumEv", "n::M::sum"},
    {"_ZNSt6vectorIdSaIdEE9push_backERKd", "std::vector::push_back"},
    {"_ZN12_GLOBAL__N_14workEi.cold", "work"},
    {"_ZN1AltERKS_", "A::operator<"},
    {"_ZZ4mainENKUlddE_clEdd", "main::{lambda#1}::operator()"},
    {"_Z4nameB5cxx11v", "name"},
    {"_Znwm@plt", "operator new@plt"},
    {"_ZN1r4work17h913c045b1d7ef510E", "r::work"},
    {"_RNvCs1234_7mycrate3foo", "mycrate::foo"},
    {"__solver_MOD_relax", "solver::relax"},
    {"__libc_start_main", "__libc_start_main"},
};

START_TEST(demangles)
{
    for (size_t index = 0; index < G_N_ELEMENTS(names); index++) {
        g_autofree char *name = symbol_demangle(names[index][0]);
        ck_assert_str_eq(name, names[index][1]);
    }
}
END_TEST

static void assert_refused(const char *path, BinaryError code, const char *words)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(binary_open(path, &error));
    ck_assert_int_eq(error->code, code);
    assert_contains(error->message, path);
    assert_contains(error->message, words);
}

START_TEST(refuses_what_it_cannot_analyse)
{
    build("-O2");
    output_of(run_shell("gcc -c program.c && gcc -m32 -c -x assembler /dev/null -o narrow && "
                        "head -c 5000 program > cut && cp program arm && mkfifo fifo && "
                        "printf '\\267' | dd of=arm bs=1 seek=18 conv=notrunc"));
    assert_refused("absent", BINARY_ERROR_UNREADABLE, "No such file");
    assert_refused(scratch_path(""), BINARY_ERROR_UNREADABLE, "directory");
    assert_refused("program.c", BINARY_ERROR_NOT_ELF, "not an ELF");
    assert_refused("fifo", BINARY_ERROR_NOT_ELF, "not an ELF");
    assert_refused("program.o", BINARY_ERROR_UNSUPPORTED, "linked program");
    assert_refused("narrow", BINARY_ERROR_UNSUPPORTED, "32-bit x86");
    assert_refused("arm", BINARY_ERROR_UNSUPPORTED, "64-bit Arm");
    assert_refused("cut", BINARY_ERROR_DAMAGED, "truncated");
}
END_TEST

START_TEST(a_descriptor_outlives_its_path)
{
    const char *path = build("-O2 -g");
    int descriptor = open(path, O_RDONLY);
    ck_assert_int_eq(unlink(path), 0);
    write_file("program", "something newer");
    g_autoptr(Binary) binary = binary_open_descriptor(descriptor, NULL, path, NULL);
    close(descriptor);
    address_with_frames(binary, "twice", "twice program.c:4");
    ck_assert(!binary_was_overwritten(binary));
}
END_TEST

START_TEST(survives_truncation)
{
    const char *path = build("-O2 -g");
    uint64_t twice = address_by_nm(path, "twice");
    Binary *binary = open_binary(path);
    ck_assert_int_eq(truncate(path, 0), 0);
    size_t count;
    ck_assert_uint_eq(*binary_bytes(binary, twice, &count), 0);
    ck_assert_ptr_null(binary_function_at(binary, twice));
    ck_assert_ptr_null(cfi_row_at(binary, twice));
    ck_assert_ptr_null(debug_frames(binary, twice, &count));
    ck_assert(binary_was_overwritten(binary));
}
END_TEST

START_TEST(reads_the_vdso_from_memory)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    g_autoptr(Binary) binary = binary_open_memory(header, size, "[vdso]", NULL);
    uint64_t address = binary_export(binary, "__vdso_clock_gettime")->address;
    ck_assert_str_eq(binary_function_at(binary, address)->name, "clock_gettime");
    ck_assert_int_eq(cfi_row_at(binary, address)->cfa.offset, 8);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, finds_functions_and_objects, 0, G_N_ELEMENTS(layouts));
    tcase_add_test(tests, stripped_functions_keep_their_bounds);
    tcase_add_loop_test(tests, resolves_slots_and_stubs, 0, G_N_ELEMENTS(linkages));
    tcase_add_test(tests, exports_leave_out_ifuncs);
    tcase_add_test(tests, demangles);
    tcase_add_test(tests, refuses_what_it_cannot_analyse);
    tcase_add_test(tests, a_descriptor_outlives_its_path);
    tcase_add_test(tests, survives_truncation);
    tcase_add_test(tests, reads_the_vdso_from_memory);
}
