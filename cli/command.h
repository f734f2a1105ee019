/* What every command has in common: its description, its options and its errors. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define DEFAULT_PROFILE_PATH "kremperf.data"

#define CLI_ERROR (cli_error_quark())
typedef enum { CLI_ERROR_FAILED, CLI_ERROR_USAGE } CliError;
GQuark cli_error_quark(void);

typedef struct Command Command;

/* The help, the manual page and the shell completion are all made from this. */
struct Command {
    const char *name;
    const char *arguments;   /* what follows the options in the usage line, or NULL for nothing */
    const char *summary;     /* one short line, without a full stop */
    const char *description; /* optional paragraphs, wrapped at 80 columns */
    const char *examples;    /* one command a line, each ending in a newline */
    bool runs_program;       /* options end at the first word that is none */
    int failure_status;      /* for its own errors; 0 means 1, or 2 for a misuse */
    /* Returns the exit status. After setting `error`, which the caller prints, it may return 0
     * to get the failure status. argv[0] is the command's name. */
    int (*run)(int argc, char **argv, GError **error);
};

/* Takes the options out of argv and leaves the operands in argv[1] onwards, without any "--".
 * Refuses operands where the command has no `arguments`. On --help it prints and exits. */
bool command_parse(const Command *command, const GOptionEntry *options, int *argc, char ***argv,
                   GError **error);

/* Each sets `error` and returns 0, so that `run` can return its result. */
int command_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
int command_misuse(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
