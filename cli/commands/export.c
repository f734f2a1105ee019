/* kremperf export: a profile for pprof and flame-graph tools. */
#include "profile/export.h"
#include "cli/inputs.h"
#include "cli/output.h"

#include <stdio.h>
#include <unistd.h>

extern const Command export_command;

static bool is_pprof_name(const char *path)
{
    return path && (g_str_has_suffix(path, ".gz") || g_str_has_suffix(path, ".pb") ||
                    g_str_has_suffix(path, ".pprof") || g_str_has_suffix(path, ".prof"));
}

static int run(int argc, char **argv, GError **error)
{
    g_auto(Inputs) inputs = {0};
    g_autofree char *output = NULL;
    gboolean is_pprof = FALSE;
    gboolean is_folded = FALSE;
    const GOptionEntry options[] = {
        INPUT_OPTIONS(inputs),
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "Write to FILE instead of standard output", "FILE"},
        {"pprof", 0, 0, G_OPTION_ARG_NONE, &is_pprof,
         "Write pprof's format (default for FILE.pb.gz and FILE.pprof)", NULL},
        {"folded", 0, 0, G_OPTION_ARG_NONE, &is_folded,
         "Write folded stacks, in microseconds (default otherwise)", NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&export_command, options, &argc, &argv, error))
        return 0;
    const char *path = g_strcmp0(output, "-") == 0 ? NULL : output;
    if (is_pprof && is_folded)
        return command_misuse(error, "give --pprof or --folded, not both");
    if (is_pprof && !path && isatty(STDOUT_FILENO))
        return command_misuse(error,
                              "pprof's format is binary; give -o FILE, or redirect the output");
    if (path && !output_check(path, inputs_paths(&inputs), error))
        return 0;
    g_autoptr(Profile) profile = inputs_load(&inputs, error);
    if (!profile)
        return 0;
    g_autoptr(GBytes) contents = is_pprof || (!is_folded && is_pprof_name(path))
                                     ? export_pprof(profile)
                                     : export_folded(profile);
    size_t size;
    const char *bytes = g_bytes_get_data(contents, &size);
    if (path)
        output_write(path, bytes, size, error);
    else
        fwrite(bytes, 1, size, stdout);
    return 0;
}

const Command export_command = {
    .name = "export",
    .summary = "Write a profile as pprof or as folded stacks",
    .description = "Loops are frames of their own, named like \"blur [loop blur.c:49]\".\n",
    .examples = "kremperf export -o profile.pb.gz && go tool pprof -top profile.pb.gz\n"
                "kremperf export --folded | flamegraph.pl > flame.svg\n",
    .run = run,
};
