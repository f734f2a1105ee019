#include "tests/support/copied.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AT_GATE = 0x6a7e };

/* Compiled once, into the directory that holds every test's own. */
const char *copied_path(void)
{
    const char *path = scratch_path("../copied");
    if (access(path, X_OK) != 0)
        rename(compile_file("cc", "-O1 -w -no-pie -fno-pie -pthread -ldl",
                            source_path("tests/programs/copied.c")),
               path);
    return path;
}

long status_field(pid_t pid, const char *name)
{
    const char *status = read_file(format_text("/proc/%d/status", pid));
    return strtol(strstr(status, name) + strlen(name), NULL, 10);
}

pid_t read_pid(FILE *output)
{
    char line[16];
    ck_assert(fgets(line, sizeof line, output));
    return (pid_t)strtol(line, NULL, 10);
}

void copied_spawn(const char *name, Kinship kinship, int output, pid_t *child)
{
    const char *argv[] = {"/bin/sh", "-c", "\"$@\"; exit $?", "sh", copied_path(), name, NULL};
    const char **command = kinship == CHILD ? argv + 4 : argv;
    *child = fork();
    if (*child == 0) {
        dup2(output, STDOUT_FILENO);
        execv(*command, (char **)command);
        _exit(EXIT_FAILURE);
    }
}

Copied copied_start(const char *name, Kinship kinship)
{
    write_file("input", "0123456789");
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    Copied program = {.output = fdopen(ends[0], "r")};
    copied_spawn(name, kinship, ends[1], &program.child);
    close(ends[1]);
    program.tid = read_pid(program.output);
    if (program.tid == 0)
        skip_test("this machine cannot run %s", name);
    program.pid = (pid_t)status_field(program.tid, "\nTgid:");
    return program;
}

const char *read_to_end(FILE *output)
{
    char text[256] = {0};
    ck_assert_uint_lt(fread(text, 1, sizeof text - 1, output), sizeof text - 1);
    fclose(output);
    return format_text("%s", text);
}

const char *copied_await(Copied program)
{
    const char *output = read_to_end(program.output);
    int status;
    ck_assert_int_eq(waitpid(program.child, &status, 0), program.child);
    ck_assert_int_eq(status, W_EXITCODE(EXIT_STATUS, 0));
    return output;
}

const char *copied_release(Copied program)
{
    kill(program.pid, SIGUSR1);
    return copied_await(program);
}

void copied_discard(Copied program)
{
    kill(program.child, SIGKILL);
    kill(program.pid, SIGKILL);
    waitpid(program.child, NULL, 0);
    fclose(program.output);
}

Snapshot *copied_take(Copied program)
{
    for (;;) {
        g_autoptr(GError) error = NULL;
        Snapshot *copy = snapshot_take(program.pid, program.tid, &error);
        if (copy)
            return copy;
        ck_assert_msg(error->code == SNAPSHOT_ERROR_BUSY, "%s", error->message);
    }
}

Snapshot *copied_take_at_gate(Copied program)
{
    for (;;) {
        g_autoptr(Snapshot) copy = copied_take(program);
        if (snapshot_registers(copy)->r13 == AT_GATE)
            return g_steal_pointer(&copy);
        g_usleep(100);
    }
}

void become_ordinary_user(void)
{
    copied_path();
    if (geteuid() == 0)
        ck_assert(chown(".", NOBODY, NOBODY) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    prctl(PR_SET_DUMPABLE, 1);
}
