/* Each program in programs/storage says what its memory should be called, and stops itself. */
#include "fuse/traces/storage_names.h"
#include "tests/support/binaries.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

typedef struct {
    pid_t pid;
    size_t bytes_read;
} Child;

static size_t read_child(void *context, uint64_t address, void *buffer, size_t size)
{
    Child *child = context;
    ssize_t count = process_vm_readv(child->pid, &(struct iovec){buffer, size}, 1,
                                     &(struct iovec){GSIZE_TO_POINTER(address), size}, 1, 0);
    child->bytes_read += size;
    return count > 0 ? (size_t)count : 0;
}

static pid_t run_until_stopped(const char *program, const char *output)
{
    pid_t pid = fork();
    if (pid == 0) {
        dup2(open(output, O_WRONLY | O_CREAT, 0600), STDOUT_FILENO);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(program, program, NULL);
        _exit(127);
    }
    int status;
    waitpid(pid, &status, 0);
    if (!WIFSTOPPED(status))
        skip_as_refused(CAP_SYS_PTRACE, "ptrace");
    ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL);
    ptrace(PTRACE_CONT, pid, NULL, NULL);
    waitpid(pid, &status, 0);
    ck_assert(WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
    return pid;
}

/* The executable's mappings come first. */
static GArray *list_images(pid_t pid)
{
    GArray *images = g_array_new(FALSE, FALSE, sizeof(LoadedImage));
    g_auto(GStrv) lines = g_strsplit(read_file(format_text("/proc/%d/maps", pid)), "\n", -1);
    for (char **line = lines; *line; line++) {
        LoadedImage image;
        uint64_t offset;
        uint64_t address;
        if (sscanf(*line, "%" SCNx64 "-%" SCNx64 " r-xp %" SCNx64, &image.start, &image.end,
                   &offset) != 3 ||
            !strchr(*line, '/'))
            continue;
        image.binary = open_binary(strchr(*line, '/'));
        ck_assert(binary_address_of_code_mapping(image.binary, offset, image.end - image.start,
                                                 &address));
        image.bias = image.start - address;
        g_array_append_val(images, image);
    }
    return keep(images, (GDestroyNotify)g_array_unref);
}

static StoppedProcess examine(Child *child)
{
    struct user_regs_struct r;
    ck_assert_int_eq(ptrace(PTRACE_GETREGS, child->pid, NULL, &r), 0);
    GArray *images = list_images(child->pid);
    return (StoppedProcess){.read = read_child,
                            .context = child,
                            .images = &g_array_index(images, LoadedImage, 0),
                            .image_count = (int)images->len,
                            .ip = r.rip,
                            .registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp,
                                          r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
                            .thread_pointer = r.fs_base};
}

static LoopFrame read_loop(const char *output, const LoadedImage *executable)
{
    LoopFrame loop;
    ck_assert_int_eq(sscanf(strstr(output, "loop "), "loop %" SCNx64 "%" SCNx64 "%" SCNx64 "%d%d",
                            &loop.header, &loop.stack_pointer, &loop.frame_pointer, &loop.line,
                            &loop.end_line),
                     5);
    size_t count;
    debug_frames(executable->binary, loop.header - executable->bias, &count);
    loop.depth = count > 0 ? (int)count - 1 : 0;
    return loop;
}

/* Asks about the first and the last byte. An expectation without text only keeps a variable. */
static void compare(StorageNames *names, const LoopFrame *loop, const char *line, GString *faults)
{
    static const char *const storages[] = {"register", "stack", "global", "heap"};
    uint64_t begin, size, code;
    char wanted[100];
    if (sscanf(line, "expect %" SCNx64 "%" SCNu64 "%" SCNx64 " %99[^\n]", &begin, &size, &code,
               wanted) != 4)
        return;
    for (int end = 0; end <= (size > 0); end++) {
        NamedStorage found = storage_names_find(names, loop, end ? begin + size - 1 : begin, code);
        const char *text =
            format_text("%s %s%s%s", found.name ? found.name : "-", storages[found.storage],
                        found.is_array ? " array" : "", found.is_iteration_local ? " local" : "");
        if (g_regex_match_simple(format_text("^%s$", wanted), text, 0, 0) &&
            (size == 0 || (found.begin == begin && found.size == size)))
            continue;
        g_string_append_printf(faults,
                               "\n  %s, %" PRIu64 " bytes: got %s, %" PRIu64 " at %+" PRId64,
                               wanted, size, text, found.size, (int64_t)(found.begin - begin));
        return;
    }
}

/* Returns how many bytes of the process were read. */
static size_t check_program(const char *source, const char *compiler, const char *flags)
{
    const char *directory = source_path("tests/programs/storage");
    output_of(run_shell("cc -O0 -c '%s/expect.c'", directory));
    const char *link = g_str_equal(compiler, "rustc") ? "-Clink-arg=expect.o" : "expect.o";
    const char *program = compile_file(compiler, format_text("%s %s", flags, link),
                                       format_text("%s/%s", directory, source));
    Child child = {.pid = run_until_stopped(program, scratch_path("output"))};
    StoppedProcess process = examine(&child);
    const char *output = read_file(scratch_path("output"));
    LoopFrame loop = read_loop(output, process.images);
    g_autoptr(StorageNames) names = storage_names_new(&process);
    g_autoptr(GString) faults = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++)
        compare(names, &loop, *line, faults);
    kill(child.pid, SIGKILL);
    waitpid(child.pid, NULL, 0);
    ck_assert_msg(faults->len == 0, "%s by %s %s:%.3000s", source, compiler, flags, faults->str);
    return child.bytes_read;
}

static const struct {
    const char *source, *compiler, *flags;
} builds[] = {
    {"variables.c", "gcc", "-g -O0"},
    {"variables.c", "gcc", "-gdwarf-4 -O2 -no-pie"},
    {"variables.c", "gcc", "-g -O3 -flto"},
    {"variables.c", "gcc", "-g -O2 -gsplit-dwarf"},
    {"variables.c", "clang", "-gdwarf-4 -O0"},
    {"variables.c", "clang", "-gdwarf-5 -O3"},
    {"containers.cpp", "g++", "-gdwarf-4 -fdebug-types-section -O0"},
    {"containers.cpp", "g++", "-g -O2"},
    {"containers.cpp", "clang++", "-gdwarf-5 -O2"},
    {"closures.cpp", "g++", "-g -O0"},
    {"closures.cpp", "clang++", "-g -O0"},
    {"modules.f90", "gfortran", "-gdwarf-4 -O0"},
    {"modules.f90", "gfortran", "-g -O3"},
    {"owners.rs", "rustc", "-g"},
    {"owners.rs", "rustc", "-g -O"},
    {"returned.c", "gcc", "-g -O2"},
    {"returned.c", "clang", "-g -O2"},
    {"symbols.c", "gcc", "-O2"},
    {"symbols.c", "clang", "-O2"},
    {"unowned.c", "gcc", "-g -O2"},
};

START_TEST(memory_has_the_name_that_the_source_gives_it)
{
    check_program(builds[_i].source, builds[_i].compiler, builds[_i].flags);
}
END_TEST

START_TEST(a_large_heap_is_searched_only_in_part)
{
    ck_assert_uint_lt(check_program("large_heap.c", "gcc", "-g -O0"), 16 << 20);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, memory_has_the_name_that_the_source_gives_it, 0,
                        G_N_ELEMENTS(builds));
    tcase_add_test(tests, a_large_heap_is_searched_only_in_part);
}
