/* `kremperf plan`: what to parallelise, how, and for what gain. */
#include "cli/inputs.h"
#include "cli/plan_json.h"
#include "cli/plan_patch.h"
#include "cli/plan_text.h"

#include <stdlib.h>

extern const Command plan_command;

static void print_json(const Plan *plan)
{
    g_autofree char *text = plan_json(plan);
    puts(text);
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
        "are done. Below the steps come the hot regions that stay serial, each with why.",
    .examples = "kremperf plan --cores 16\n"
                "kremperf plan --patch | patch -p1\n"
                "kremperf plan -i small.data -i large.data --exclude solver.c:120\n"
                "kremperf plan --cilk --only sort\n"
                "kremperf plan -i agent.data --since 1h --executable server --json\n",
    .run = run_plan,
};
