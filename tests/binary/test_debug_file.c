/* Separate debug files: where they are found, and what is said when they are not. */
#include "binary/cfi/cfi.h"
#include "tests/support/binaries.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Leaves a stripped `program` and `program.debug`, and returns the address of its one function. */
static uint64_t build_and_strip(const char *flags)
{
    g_unsetenv("DEBUGINFOD_URLS");
    const char *path = compile_text("gcc", format_text("-O2 -g %s", flags), "program.c",
                                    "\nint main(int n, char **v) { return 7 * n; }\n");
    uint64_t address = function_named(open_binary(path), "main")->address;
    output_of(run_shell("objcopy --only-keep-debug program program.debug && "
                        "objcopy --strip-all --add-gnu-debuglink=program.debug program stripped && "
                        "mv stripped program"));
    return address;
}

static void assert_complete(Binary *binary, uint64_t address)
{
    ck_assert_str_eq(frames_text(binary, address), "main program.c:2");
    ck_assert_ptr_null(debug_missing_reason(binary, address));
}

static void assert_missing(uint64_t address, const char *words)
{
    g_autofree char *reason = debug_missing_reason(open_binary("program"), address);
    ck_assert_ptr_nonnull(reason);
    assert_contains(reason, words);
}

static const char *const identities[] = {"-Wl,--build-id", "-Wl,--build-id=none"};

START_TEST(follows_a_debuglink_to_the_same_build)
{
    uint64_t address = build_and_strip(identities[_i]);
    assert_complete(open_binary("program"), address);
    ck_assert_str_eq(binary_function_at(open_binary("program"), address)->name, "main");
    output_of(run_shell(
        "mkdir .debug elsewhere && mv program.debug .debug && ln -s ../program elsewhere/link"));
    assert_complete(open_binary("elsewhere/link"), address);

    output_of(run_shell("gcc -O0 -g %s program.c -o .debug/program.debug", identities[_i]));
    ck_assert_str_eq(frames_text(open_binary("program"), address), "");
    assert_missing(address, "program.debug");
}
END_TEST

static void move_into_root(void)
{
    const char *id = binary_build_id(open_binary("program"));
    const char *directory = format_text("root/usr/lib/debug/.build-id/%.2s", id);
    output_of(run_shell(
        "mkdir -p %s && mv program program.debug root && ln -s /program.debug %s/%s.debug",
        directory, directory, id + 2));
    output_of(run_shell("mkdir root/bin && mv root/program root/bin"));
}

START_TEST(looks_under_the_root_of_a_container)
{
    uint64_t address = build_and_strip("");
    move_into_root();
    int descriptor = open("root/bin/program", O_RDONLY);
    g_autoptr(Binary) binary = binary_open_descriptor(descriptor, "root", "/bin/program", NULL);
    close(descriptor);
    output_of(run_shell("mv root gone"));
    assert_complete(binary, address);
}
END_TEST

static int open_by_base_name(const char *path, void *count)
{
    ++*(int *)count;
    return open(strrchr(path, '/') + 1, O_RDONLY);
}

START_TEST(an_opener_stands_in_for_the_file_system)
{
    uint64_t address = build_and_strip("");
    int count = 0;
    g_autoptr(Binary) binary = binary_open_through(
        (FileOpener){.open = open_by_base_name, .data = &count}, "/nowhere/program", NULL);
    assert_complete(binary, address);
    ck_assert_int_gt(count, 1);
}
END_TEST

typedef struct {
    Binary *binary;
    uint64_t address;
} Query;

static void *ask_for_lines(void *data)
{
    const Query *query = data;
    size_t count;
    return (void *)debug_frames(query->binary, query->address, &count);
}

static int listen_as_debuginfod(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(listen(listener, 1), 0);
    getsockname(listener, (struct sockaddr *)&address, &size);
    g_setenv("DEBUGINFOD_URLS", format_text("http://127.0.0.1:%d", ntohs(address.sin_port)), TRUE);
    g_setenv("DEBUGINFOD_CACHE_PATH", scratch_path("cache"), TRUE);
    g_setenv("no_proxy", "*", TRUE);
    return listener;
}

START_TEST(unwinding_goes_on_during_a_download)
{
    uint64_t address = build_and_strip("");
    g_autofree char *body = NULL;
    size_t size;
    ck_assert(g_file_get_contents("program.debug", &body, &size, NULL));
    unlink("program.debug");
    assert_missing(address, "DEBUGINFOD_URLS");

    int listener = listen_as_debuginfod();
    Query query = {open_binary("program"), address};
    GThread *reader = g_thread_new("reader", ask_for_lines, &query);
    int connection = accept(listener, NULL, NULL);
    char request[4096] = "";
    ck_assert_int_gt(read(connection, request, sizeof request - 1), 0);
    assert_contains(request, format_text("/buildid/%s/debuginfo", binary_build_id(query.binary)));

    ck_assert_ptr_nonnull(cfi_row_at(query.binary, address));
    ck_assert_ptr_null(cfi_row_at(query.binary, 1));
    ck_assert_ptr_nonnull(binary_function_at(query.binary, address));

    dprintf(connection, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", size);
    ck_assert_int_eq(write(connection, body, size), size);
    close(connection);
    ck_assert_ptr_nonnull(g_thread_join(reader));
    assert_complete(query.binary, address);
}
END_TEST

START_TEST(says_what_is_missing)
{
    uint64_t address = build_and_strip("");
    output_of(run_shell("gcc -O2 program.c -o program"));
    assert_missing(address, "rebuild it with -g");
    output_of(run_shell("gcc -O2 -g program.c -o program"));
    assert_missing(function_named(open_binary("program"), "_start")->address, "Part of program");
    output_of(run_shell("objcopy --update-section .debug_info=program.c program"));
    assert_missing(address, "cannot be read");

    output_of(run_shell("gcc -O2 -g -gsplit-dwarf -c program.c && gcc program.o -o program && "
                        "sed -i s/v/w/ program.c && gcc -O2 -g -gsplit-dwarf -c program.c"));
    assert_missing(address, "program.dwo is missing or from another build");
    ck_assert_str_eq(frames_text(open_binary("program"), address), "main program.c:2");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, follows_a_debuglink_to_the_same_build, 0, G_N_ELEMENTS(identities));
    tcase_add_test(tests, looks_under_the_root_of_a_container);
    tcase_add_test(tests, an_opener_stands_in_for_the_file_system);
    tcase_add_test(tests, unwinding_goes_on_during_a_download);
    tcase_add_test(tests, says_what_is_missing);
}
