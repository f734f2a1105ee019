/* Finds the command, runs it, and prints its error. */
#include "cli/command.h"
#include "cli/terminal.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

enum { STATUS_MISUSE = 2 };

extern const Command record_command, verify_command, tune_command, plan_command, report_command,
    explain_command, analyze_command, threads_command, model_command, agent_command, import_command,
    export_command, doctor_command;

static const Command *const commands[] = {
    &record_command,  &plan_command,    &verify_command,  &tune_command,  &report_command,
    &explain_command, &analyze_command, &threads_command, &model_command, &agent_command,
    &import_command,  &export_command,  &doctor_command,
};

static void print_help(FILE *stream)
{
    fputs("Usage:\n  kremperf COMMAND [OPTION...]\n\n"
          "Find the loops and functions that are worth parallelising.\n\nCommands:\n",
          stream);
    for (size_t index = 0; index < G_N_ELEMENTS(commands); index++)
        fprintf(stream, "  %-9s %s\n", commands[index]->name, commands[index]->summary);
    fputs("\nOptions:\n"
          "  -h, --help    Show this help; after a command, show that command's\n"
          "  --version     Show the version\n\n"
          "Examples:\n"
          "  kremperf record ./program input.txt\n"
          "  kremperf plan --cores 8\n"
          "  kremperf explain 1\n",
          stream);
}

static const Command *find_command(const char *name)
{
    for (size_t index = 0; index < G_N_ELEMENTS(commands); index++)
        if (strcmp(commands[index]->name, name) == 0)
            return commands[index];
    return NULL;
}

static int run_command(const Command *command, int argc, char **argv)
{
    g_autofree char *full_name = g_strconcat("kremperf ", command->name, NULL);
    g_set_prgname(full_name);

    g_autoptr(GError) error = NULL;
    int status = command->run(argc, argv, &error);
    if (!error)
        return status;

    bool misused =
        error->domain == G_OPTION_ERROR || g_error_matches(error, CLI_ERROR, CLI_ERROR_USAGE);
    terminal_note("%s", error->message);
    if (misused)
        fprintf(stderr, "Try '%s --help'.\n", full_name);
    if (status != 0)
        return status;
    if (command->failure_status != 0)
        return command->failure_status;
    return misused ? STATUS_MISUSE : EXIT_FAILURE;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return STATUS_MISUSE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("kremperf " KREMPERF_VERSION);
        return EXIT_SUCCESS;
    }
    bool wants_help = g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, argv[1]);
    if (wants_help && argc == 2) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }

    char *name = argv[wants_help ? 2 : 1];
    const Command *command = find_command(name);
    if (!command) {
        terminal_note("'%s' is not a command; 'kremperf --help' lists them", name);
        return STATUS_MISUSE;
    }
    if (wants_help)
        return run_command(command, 2, (char *[]){name, "--help", NULL});
    return run_command(command, argc - 1, argv + 1);
}

/* Runs at exit, since GOption exits by itself after --help. */
static void check_output(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return;
    terminal_note("cannot write the output: %s", g_strerror(errno));
    _Exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    /* Text is UTF-8 and numbers have a decimal point, whatever the locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    atexit(check_output);
    return dispatch(argc, argv);
}
