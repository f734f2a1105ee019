/* Runs programs and compilers for tests, and skips where the machine lacks something. */
#include "tests/support/harness.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, STATUS_SIGNALLED = 128 };

static void skip_unless_avoidable(bool is_avoidable, const char *reason)
{
    if (is_avoidable && g_strcmp0(g_getenv("CI"), "true") == 0)
        ck_abort_msg("%s, which CI=true does not allow", reason);
    skip_test("%s", reason);
}

void skip_without_program(const char *name)
{
    g_autofree char *path = g_find_program_in_path(name);
    if (!path)
        skip_unless_avoidable(true, format_text("%s is not installed", name));
}

void skip_as_refused(int capability, const char *what)
{
    cap_t own = cap_get_proc();
    cap_flag_value_t is_held = CAP_CLEAR;
    cap_get_flag(own, capability, CAP_EFFECTIVE, &is_held);
    cap_free(own);
    skip_unless_avoidable(is_held == CAP_SET, format_text("%s is refused", what));
}

void skip_without_root(void)
{
    if (geteuid() != 0)
        skip_test("needs root");
}

void skip_without_sampling(void)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attributes,
                                         .config = PERF_COUNT_SW_CPU_CLOCK,
                                         .exclude_kernel = 1};
    int descriptor = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    if (descriptor < 0 && (errno == ENOSYS || errno == ENOENT))
        skip_test("the kernel has no perf_event");
    if (descriptor < 0)
        skip_as_refused(CAP_SYS_ADMIN, format_text("perf_event (%s)", g_strerror(errno)));
    close(descriptor);
}

Run run_argv(const char *const *argv)
{
    char *out = NULL;
    char *err = NULL;
    int status = 0;
    g_autoptr(GError) error = NULL;
    if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &out, &err,
                      &status, &error))
        ck_abort_msg("%s", error->message);
    return (Run){WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status),
                 keep(out, g_free), keep(err, g_free)};
}

Run run_argv_as_user(const char *const *argv)
{
    if (geteuid() != 0)
        return run_argv(argv);

    const char *program = argv[0];
    if (g_str_has_prefix(program, build_path("."))) {
        /* The checkout may lie where only root can look. */
        program = scratch_path(strrchr(program, '/') + 1);
        output_of(run_program("cp", "-u", argv[0], program));
    }
    ck_assert_int_eq(chown(".", NOBODY, NOBODY), 0);

    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(
        words, "setpriv", format_text("--reuid=%d", NOBODY), format_text("--regid=%d", NOBODY),
        "--clear-groups", "env", format_text("HOME=%s", scratch_path(".")),
        format_text("XDG_CACHE_HOME=%s", scratch_path(".cache")), program, NULL);
    g_strv_builder_addv(words, (const char **)argv + 1);
    g_auto(GStrv) command = g_strv_builder_end(words);
    return run_argv((const char *const *)command);
}

const char *output_of(Run run)
{
    ck_assert_msg(run.status == 0, "exit status %d:\n%.6000s\n%.2000s", run.status, run.err,
                  run.out);
    return run.out;
}

static const char *program_for(const char *source)
{
    g_autofree char *name = g_path_get_basename(source);
    char *suffix = strrchr(name, '.');
    ck_assert_ptr_nonnull(suffix);
    *suffix = '\0';
    return scratch_path(name);
}

const char *compile_file(const char *compiler, const char *flags, const char *source)
{
    skip_without_program(compiler);
    const char *program = program_for(source);
    g_autofree char *quoted_source = g_shell_quote(source);
    g_autofree char *quoted_program = g_shell_quote(program);
    output_of(run_shell("%s %s -o %s %s", compiler, quoted_source, quoted_program, flags));
    return program;
}

const char *compile_program(const char *compiler, const char *flags, const char *name)
{
    const char *source = source_path(format_text("tests/programs/%s", name));
    g_autofree char *key = g_compute_checksum_for_string(
        G_CHECKSUM_SHA256, format_text("%s %s %s", compiler, flags, name), -1);
    const char *shared = format_text("../%s", key);
    if (access(shared, X_OK) != 0)
        ck_assert_int_eq(rename(compile_file(compiler, flags, source), shared), 0);
    output_of(run_program("cp", shared, program_for(source)));
    return program_for(source);
}
