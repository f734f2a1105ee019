/* Follows the processes of the real program, and starts a trace where a thread meets a
 * checkpoint. A breakpoint that is no longer wanted is lifted when a thread next meets it. */
#include "trace/inspector.h"

#include "trace/live/stretch.h"
#include "trace/snapshot/family.h"

enum { SPARE_STOPS = 200 };

typedef struct {
    const InspectorOptions *options;
    GHashTable *processes; /* Snapshot -> Inspected */
    Shadow *shadow;        /* NULL until something is traced */
} Inspector;

static void started(void *context, Snapshot *process, bool is_fork)
{
    Inspector *inspector = context;
    Inspected *inspected = g_new(Inspected, 1);
    /* The exec itself, and the loader's notice that it is about to load. */
    *inspected = (Inspected){.options = inspector->options,
                             .process = process,
                             .placements = g_ptr_array_new_with_free_func(g_free),
                             .early_changes = is_fork ? 0 : 2};
    g_hash_table_insert(inspector->processes, process, inspected);
    inspected_scan(inspected);
}

/* Returns why it cannot be traced, or NULL. */
static const char *prepare(Inspector *inspector, Inspected *inspected)
{
    if (!inspector->shadow)
        inspector->shadow = shadow_new(MAX(snapshot_spare_memory() / 4 * 3, SHADOW_CAP_BYTES));
    if (!inspector->shadow)
        return "there was no memory for its trace";
    if (inspected->target)
        return NULL;
    if (family_is_filtered(inspected->process))
        return "the program has a seccomp filter";
    TracedProgram *program = g_atomic_rc_box_new0(TracedProgram);
    program->images = g_array_ref(inspected->images);
    TraceTarget *target = target_new(program, inspector->options->owner_of, NULL);
    traced_program_unref(program);
    if (!target || !translator_attach(target->translator, inspected->process)) {
        g_clear_pointer(&target, target_free);
        return "the program could not map the translated code";
    }
    target->snapshot = inspected->process;
    inspected->target = target;
    inspected_update_target(inspected);
    return NULL;
}

/* Returns a placement that wants the thread traced, or NULL. */
static Placement *arrive(const Inspected *inspected, uint64_t address)
{
    Placement *first = NULL;
    for (guint i = 0; i < inspected->placements->len; i++) {
        Placement *placement = inspected->placements->pdata[i];
        Checkpoint *checkpoint = placement->checkpoint;
        if (!placement_stops_at(placement, address))
            continue;
        if (checkpoint->kind == CHECK_REACHED)
            checkpoint->was_reached = true;
        else if (checkpoint->is_spare &&
                 (checkpoint->kind == CHECK_BY_TRACE || ++checkpoint->stops > SPARE_STOPS))
            checkpoint_give_up(checkpoint, NOT_PLANNED);
        else if (!first || checkpoint->kind > first->checkpoint->kind)
            first = placement;
    }
    return first;
}

static void plant(G_GNUC_UNUSED void *process, void *inspected, G_GNUC_UNUSED void *context)
{
    inspected_plant(inspected);
}

static void reached(void *context, Snapshot *process, bool may_run)
{
    Inspector *inspector = context;
    Inspected *inspected = g_hash_table_lookup(inspector->processes, process);
    uint64_t address = snapshot_program_counter(process);
    if (address == inspected->loader_hook) {
        snapshot_return_at_once(process); /* the hook is an empty function */
        inspected_scan(inspected);
        return;
    }
    Placement *first = arrive(inspected, address);
    const char *obstacle = !first    ? NULL
                           : may_run ? prepare(inspector, inspected)
                                     : "another thread, process or signal handler entered it "
                                       "while one was being traced";
    if (obstacle)
        inspected_give_up_here(inspected, obstacle);
    if (!first || obstacle) {
        family_lift(process, address);
        return;
    }
    stretch_run(inspected, inspector->shadow, first);
    g_hash_table_foreach(inspector->processes, plant, NULL);
}

static void ended(void *context, Snapshot *process, bool is_left_running)
{
    Inspected *inspected = NULL;
    if (!g_hash_table_steal_extended(((Inspector *)context)->processes, process, NULL,
                                     (void **)&inspected))
        return;
    const GArray *notes = inspected->target ? inspected->target->code->notes : NULL;
    for (guint i = 0; i < inspected->placements->len; i++) {
        const Placement *placement = inspected->placements->pdata[i];
        Checkpoint *checkpoint = placement->checkpoint;
        /* A translation has no breakpoints. */
        for (guint j = 0; notes && checkpoint->kind == CHECK_REACHED && j < notes->len; j++) {
            const TraceBlock *block = g_array_index(notes, BlockNote, j).block;
            checkpoint->was_reached |=
                block && checkpoint->address + placement->bias - block->address < block->length;
        }
        if (is_left_running)
            checkpoint_give_up(checkpoint, "a process that has it was left running");
    }
    g_clear_pointer(&inspected->target, target_free);
    g_ptr_array_unref(inspected->placements);
    g_array_unref(inspected->images);
    g_free(inspected);
}

static bool attend(void *context)
{
    const InspectorOptions *options = ((Inspector *)context)->options;
    return options->attend(options->context);
}

static void suspended(void *context, int signal)
{
    const InspectorOptions *options = ((Inspector *)context)->options;
    options->suspended(options->context, signal);
}

bool inspector_seize(pid_t child, GError **error)
{
    return family_seize(child, error);
}

void inspector_run(pid_t child, const InspectorOptions *options)
{
    Inspector inspector = {options, g_hash_table_new(NULL, NULL), NULL};
    family_follow(child, &(FamilyListener){&inspector, attend, suspended, started, reached, ended});
    g_hash_table_unref(inspector.processes);
    shadow_free(inspector.shadow);
}
