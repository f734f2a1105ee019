#include "tuner/lab/input.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The file gets each piece first, so it holds all that the program has read. */
G_GNUC_NORETURN static void pass_on(const char *pipe, const char *saved)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int file = open(saved, O_WRONLY), program = open(pipe, O_WRONLY);
    char piece[1 << 16];
    for (ssize_t size; (size = read(STDIN_FILENO, piece, sizeof piece)) > 0;)
        if (write(file, piece, (size_t)size) != size || write(program, piece, (size_t)size) != size)
            break;
    _exit(0);
}

GPid input_keep(const char *pipe, const char *saved, GError **error)
{
    if (!g_file_set_contents(saved, "", 0, error) || isatty(STDIN_FILENO) ||
        mkfifo(pipe, 0600) != 0)
        return 0;
    GPid keeper = fork();
    if (keeper == 0)
        pass_on(pipe, saved);
    return MAX(keeper, 0);
}

void input_stop(GPid keeper)
{
    if (keeper && kill(keeper, SIGKILL) == 0)
        waitpid(keeper, NULL, 0);
}
