/* Option parsing, help and errors for every command. */
#include "cli/command.h"

#include <string.h>

GQuark cli_error_quark(void)
{
    return g_quark_from_static_string("kremperf-cli-error");
}

static void describe(GOptionContext *context, const Command *command)
{
    g_autoptr(GString) summary = g_string_new(command->summary);
    g_string_append_c(summary, '.');
    if (command->description)
        g_string_append_printf(summary, "\n\n%s", command->description);
    g_option_context_set_summary(context, g_strchomp(summary->str));

    g_autoptr(GString) examples = g_string_new("Examples:\n");
    g_string_append(examples, command->examples);
    g_strchomp(examples->str);
    g_string_truncate(examples, strlen(examples->str));
    g_string_replace(examples, "\n", "\n  ", 0);
    g_option_context_set_description(context, examples->str);
}

/* GOption leaves the separator in place where a later word starts with a dash. */
static void drop_separator(const Command *command, int *argc, char **argv)
{
    int last = command->runs_program ? MIN(1, *argc - 1) : *argc - 1;
    for (int index = 1; index <= last; index++) {
        if (strcmp(argv[index], "--") == 0) {
            memmove(argv + index, argv + index + 1, (size_t)(*argc - index - 1) * sizeof *argv);
            argv[--*argc] = NULL;
            return;
        }
    }
}

static bool has_option(const GOptionEntry *options, const char *name)
{
    while (options && options->long_name && !g_str_equal(options->long_name, name))
        options++;
    return options && options->long_name;
}

bool command_parse(const Command *command, const GOptionEntry *options, int *argc, char ***argv,
                   GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(command->arguments);
    describe(context, command);
    g_option_context_set_strict_posix(context, command->runs_program);
    if (options)
        g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, argc, argv, error))
        return false;
    drop_separator(command, argc, *argv);
    if (!command->arguments && *argc > 1) {
        command_misuse(error, "unexpected argument '%s'%s", (*argv)[1],
                       has_option(options, "input") ? "; a profile is named with -i" : "");
        return false;
    }
    return true;
}

int command_fail(GError **error, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_propagate_error(error, g_error_new_valist(CLI_ERROR, CLI_ERROR_FAILED, format, values));
    va_end(values);
    return 0;
}

int command_misuse(GError **error, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_propagate_error(error, g_error_new_valist(CLI_ERROR, CLI_ERROR_USAGE, format, values));
    va_end(values);
    return 0;
}
