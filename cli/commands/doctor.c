/* kremperf doctor: what this machine allows, and how to mend each lack. */
#include "cli/command.h"
#include "cli/layout.h"
#include "sampler/checkup.h"
#include "trace/snapshot/snapshot.h"

#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

extern const Command doctor_command;

static const struct {
    const char *name;
    Style style;
} statuses[] = {
    [CHECKUP_OK] = {"ok", STYLE_GREEN},
    [CHECKUP_LIMITED] = {"limited", STYLE_YELLOW},
    [CHECKUP_BROKEN] = {"broken", STYLE_RED},
};

/* Of a child, as `record` takes them. */
static CheckupItem check_snapshots(void)
{
    g_autoptr(GError) error = NULL;
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* Only a thread that is running is copied. */
        for (volatile bool has_parent = getppid() == parent; has_parent;)
            continue;
        _exit(0);
    }
    if (child > 0) {
        snapshot_free(snapshot_take(child, child, &error));
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    if (child > 0 && !error)
        return (CheckupItem){.name = "snapshots",
                             .status = CHECKUP_OK,
                             .finding = g_strdup("a trial snapshot was taken")};
    return (CheckupItem){
        .name = "snapshots",
        .status = CHECKUP_LIMITED,
        .finding = g_strdup_printf("no loop can be traced, because %s",
                                   error ? error->message : "no process could be started"),
        .remedy = "sudo sysctl kernel.yama.ptrace_scope=1, or docker run --cap-add SYS_PTRACE"};
}

static void print_text(const GArray *items, bool can_record)
{
    Layout *layout = layout_new("lll");
    for (guint index = 0; index < items->len; index++) {
        const CheckupItem *item = &g_array_index(items, CheckupItem, index);
        layout_cell(layout, STYLE_BOLD, "%s", item->name);
        layout_cell(layout, statuses[item->status].style, "%s", statuses[item->status].name);
        layout_cell(layout, STYLE_PLAIN, "%s", item->finding);
        if (item->remedy) {
            layout_cell(layout, STYLE_PLAIN, "%s", "");
            layout_cell(layout, STYLE_PLAIN, "%s", "");
            layout_cell(layout, STYLE_CYAN, "fix: %s", item->remedy);
        }
    }
    layout_print(layout, 0);
    putchar('\n');
    layout_line(0, STYLE_PLAIN, "kremperf record %s.",
                can_record ? "works here" : "cannot work here until sampling does");
}

static void print_json(const GArray *items, bool can_record)
{
    json_t *checks = json_array();
    for (guint index = 0; index < items->len; index++) {
        const CheckupItem *item = &g_array_index(items, CheckupItem, index);
        json_array_append_new(checks, json_pack("{ss ss ss ss?}", "name", item->name, "status",
                                                statuses[item->status].name, "finding",
                                                item->finding, "remedy", item->remedy));
    }
    json_t *root = json_pack("{si sb so}", "schema", 1, "can_record", can_record, "checks", checks);
    json_dumpf(root, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(root);
}

static int run(int argc, char **argv, GError **error)
{
    gboolean as_json = FALSE;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&doctor_command, options, &argc, &argv, error))
        return 0;
    g_autoptr(GArray) items = checkup_run();
    CheckupItem snapshots = check_snapshots();
    g_array_append_val(items, snapshots);
    bool can_record = true;
    for (guint index = 0; index < items->len; index++)
        can_record &= g_array_index(items, CheckupItem, index).status != CHECKUP_BROKEN;
    (as_json ? print_json : print_text)(items, can_record);
    return can_record ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command doctor_command = {
    .name = "doctor",
    .summary = "Check what this machine allows, and say how to fix each lack",
    .description = "Tries sampling, counters, snapshots and BPF as the current user, and changes\n"
                   "nothing. The exit status is 1 if nothing can be recorded.\n",
    .examples = "kremperf doctor\n"
                "kremperf doctor --json\n",
    .run = run,
};
