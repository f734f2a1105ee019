/* `kremperf plan`: what to parallelise, how, and for what gain. */
#include "cli/inputs.h"
#include "cli/plan/json.h"
#include "cli/plan/patch.h"
#include "cli/plan/text.h"
#include "planner/planning.h"

#include <stdlib.h>

extern const Command plan_command;

static void print_json(const Plan *plan)
{
    g_autofree char *text = plan_json(plan);
    puts(text);
}

static void append_word(GString *command, const char *option, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);
    bool is_plain = g_regex_match_simple("^[-+,./0-9:=@A-Z_a-z]+$", word, G_REGEX_RAW, 0);
    g_string_append_printf(command, " %s %s", option, is_plain ? word : quoted);
}

/* A profile keeps no arguments, which may be secret. */
static char *word_verify_command(const Inputs *inputs, const Planning *planning,
                                 const Profile *profile)
{
    GString *command = g_string_new("kremperf verify");
    if (inputs->paths)
        append_word(command, "-i", *inputs->paths);
    if (planning->cores)
        append_word(command, "--cores", planning->cores);
    if (planning->cilk)
        g_string_append(command, " --cilk");
    append_word(command, "--", profile->run.executable ? profile->run.executable : "PROGRAM");
    return g_string_free(g_string_append(command, " [ARGUMENT...]"), false);
}

static int run_plan(int argc, char **argv, GError **error)
{
    g_auto(Inputs) inputs = {0};
    g_auto(Planning) planning = {0};
    gboolean wants_json = FALSE;
    gboolean wants_patch = FALSE;
    const GOptionEntry options[] = {
        INPUT_OPTIONS(inputs),
        PLANNING_OPTIONS(planning),
        {"json", 0, 0, G_OPTION_ARG_NONE, &wants_json, "Print the plan and every region as JSON",
         NULL},
        {"patch", 0, 0, G_OPTION_ARG_NONE, &wants_patch, "Print the pragmas as a unified diff",
         NULL},
        {"unverified", 0, 0, G_OPTION_ARG_NONE, &planning.unverified,
         "Let the patch hold steps that are not proved or verified", NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&plan_command, options, &argc, &argv, error))
        return 0;
    if (wants_patch && (wants_json || planning.cilk))
        return command_misuse(
            error, "--patch prints OpenMP pragmas, and goes with neither --json nor --cilk");
    g_autoptr(Profile) profile = inputs_load(&inputs, error);
    g_autoptr(Plan) plan = profile ? planning_run(&planning, profile, error) : NULL;
    if (!plan)
        return 0;
    plan->verify_command = word_verify_command(&inputs, &planning, profile);
    if (wants_patch)
        return plan_patch_print(plan, error) ? EXIT_SUCCESS : 0;
    if (wants_json)
        print_json(plan);
    else
        plan_text_print(plan);
    return EXIT_SUCCESS;
}

const Command plan_command = {
    .name = "plan",
    .summary = "Rank the regions to parallelise, with pragmas and speedups",
    .description =
        "Each step's speedup is the whole program's, once that step and those before it\n"
        "are done. Below the steps come the hot regions that stay serial, each with why.\n"
        "--patch writes only steps that are proved, or that `kremperf verify` has passed.",
    .examples = "kremperf plan --cores 16\n"
                "kremperf plan --patch | patch -p1\n"
                "kremperf plan -i small.data -i large.data --exclude solver.c:120\n"
                "kremperf plan --cilk --only sort\n"
                "kremperf plan -i agent.data --since 1h --executable server --json\n",
    .run = run_plan,
};
