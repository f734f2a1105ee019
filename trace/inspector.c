/* Keeps each process's breakpoints in step with its libraries and with the checkpoints. One that is
 * no longer wanted is lifted when a thread next meets it. */
#include "trace/live/stretch.h"

#include "trace/snapshot/family.h"

enum { SPARE_STOPS = 200 };

typedef struct {
    const InspectorOptions *options;
    GHashTable *processes; /* Snapshot -> Inspected */
    Shadow *shadow;        /* NULL until something is traced */
} Inspector;

/* A thread must go straight from a way in to the header, and take that way at no other time. */
static bool has_plain_entries(const TraceQuestion *question, const Watch *shape)
{
    const Cfg *cfg = question->cfg;
    int loop = question->loop,
        head = question->blocks ? question->head : cfg->forest->loops[loop].header;
    for (int from = 0; from < cfg->block_count; from++) {
        const CfgBlock *block = &cfg->blocks[from];
        for (int edge = cfg->flow.first[from]; edge < cfg->flow.first[from + 1]; edge++) {
            const CfgBlock *target = &cfg->blocks[cfg->flow.targets[edge]];
            bool leads_in = !target->instruction_count || !target->instructions->length ||
                            cfg->flow.targets[edge] == head;
            if (leads_in && !loop_contains(cfg->forest, loop, from) &&
                (block->is_copy || block->end == BLOCK_CALLS))
                return false;
        }
    }
    return shape->entries->len > 0 && shape->header != cfg->symbol->address && !cfg->problem;
}

Checkpoint *checkpoint_new_reached(Binary *binary, uint64_t address)
{
    Checkpoint checkpoint = {.kind = CHECK_REACHED, .binary = binary, .address = address};
    return g_memdup2(&checkpoint, sizeof checkpoint);
}

Checkpoint *checkpoint_new(CheckMode kind, const TraceQuestion *question)
{
    Watch *shape = watch_new(question, 0);
    Checkpoint *checkpoint = checkpoint_new_reached(question->cfg->binary, shape->header);
    bool is_catchable = kind != CHECK_AT_ENTRY || has_plain_entries(question, shape);
    checkpoint->kind = is_catchable ? kind : CHECK_BY_TRACE;
    checkpoint->request.question = *question;
    checkpoint->shape = shape;
    return checkpoint;
}

void checkpoint_free(Checkpoint *checkpoint)
{
    g_clear_pointer(&checkpoint->shape, watch_free);
    g_free(checkpoint);
}

void checkpoint_give_up(Checkpoint *checkpoint, const char *gap)
{
    if (checkpoint->kind != CHECK_NOTHING)
        checkpoint->gap = g_intern_string(gap);
    checkpoint->kind = CHECK_NOTHING;
}

static bool stops_at(const Post *post, uint64_t address)
{
    const Checkpoint *checkpoint = post->checkpoint;
    return checkpoint->kind == CHECK_AT_ENTRY
               ? addresses_have(checkpoint->shape->entries, address - post->bias)
               : checkpoint->kind != CHECK_NOTHING && address == checkpoint->address + post->bias;
}

void inspected_give_up_here(Inspected *inspected, const char *gap)
{
    uint64_t address = snapshot_registers(inspected->process)->rip;
    for (guint i = 0; i < inspected->posts->len; i++) {
        const Post *post = inspected->posts->pdata[i];
        if (checkpoint_is_traced(post->checkpoint) &&
            (stops_at(post, address) || address == post->checkpoint->address + post->bias))
            checkpoint_give_up(post->checkpoint, gap);
    }
}

static void plant(G_GNUC_UNUSED void *process, void *data, G_GNUC_UNUSED void *context)
{
    const Inspected *inspected = data;
    for (guint i = 0; i < inspected->posts->len; i++) {
        Post *post = inspected->posts->pdata[i];
        Checkpoint *checkpoint = post->checkpoint;
        if (post->planted == checkpoint->kind || checkpoint->kind == CHECK_NOTHING)
            continue;
        post->planted = checkpoint->kind;
        const GArray *entries =
            checkpoint->kind == CHECK_AT_ENTRY ? checkpoint->shape->entries : NULL;
        for (guint j = 0; j < (entries ? entries->len : 1); j++) {
            uint64_t address = entries ? g_array_index(entries, uint64_t, j) : checkpoint->address;
            if (!family_plant(inspected->process, address + post->bias))
                checkpoint_give_up(checkpoint, "no breakpoint could be set in it");
        }
    }
}

static Post *post_of(Inspected *inspected, Checkpoint *checkpoint, uint64_t bias)
{
    for (guint i = 0; i < inspected->posts->len; i++)
        if (((Post *)inspected->posts->pdata[i])->checkpoint == checkpoint)
            return inspected->posts->pdata[i];
    Post *post = g_memdup2(&(Post){.checkpoint = checkpoint, .bias = bias}, sizeof *post);
    g_ptr_array_add(inspected->posts, post);
    return post;
}

static void update_target(Inspected *inspected)
{
    g_autoptr(GArray) none = g_array_new(false, false, sizeof(FreeInstruction));
    target_update(inspected->target, inspected->images, none);
    for (guint i = 0; i < inspected->posts->len; i++) {
        Post *post = inspected->posts->pdata[i];
        if (post->watch || !checkpoint_is_traced(post->checkpoint))
            continue;
        post->watch = target_watch(inspected->target, &post->checkpoint->request);
        if (post->watch)
            post->watch->is_wanted = true;
        const GArray *loads = post->checkpoint->steering_loads;
        for (guint j = 0; loads && j < loads->len; j++)
            trace_code_set_steering(inspected->target->code,
                                    g_array_index(loads, uint64_t, j) + post->bias);
    }
}

void inspected_scan(Inspected *inspected)
{
    const InspectorOptions *options = inspected->options;
    g_clear_pointer(&inspected->images, g_array_unref);
    GArray *images = inspected->images =
        options->list_images(options->context, snapshot_pid(inspected->process));
    for (guint i = 0; i < images->len && !inspected->loader_hook; i++) {
        const LoadedImage *image = &g_array_index(images, LoadedImage, i);
        const Symbol *hook = binary_export(image->binary, "_dl_debug_state");
        if (hook && family_plant(inspected->process, hook->address + image->bias))
            inspected->loader_hook = hook->address + image->bias;
    }
    if (!images->len || (inspected->loader_hook && inspected->early_changes-- > 0))
        return;
    options->meet(options->context, images);
    Memory layout = {.images = (const LoadedImage *)images->data, .image_count = (int)images->len};
    for (guint i = 0; i < options->checkpoints->len; i++) {
        Checkpoint *checkpoint = options->checkpoints->pdata[i];
        uint64_t bias;
        if (!memory_bias(&layout, checkpoint->binary, &bias))
            continue;
        Post *post = post_of(inspected, checkpoint, bias);
        post->planted = CHECK_NOTHING; /* its library may have been loaded afresh */
        if (post->bias != bias)
            checkpoint_give_up(checkpoint, "its library was loaded again at another address");
    }
    plant(NULL, inspected, NULL);
    if (inspected->target)
        update_target(inspected);
}

static void started(void *context, Snapshot *process, bool is_fork)
{
    Inspector *inspector = context;
    Inspected *inspected = g_new(Inspected, 1);
    /* The exec itself, and the loader's notice that it is about to load. */
    *inspected = (Inspected){.options = inspector->options,
                             .process = process,
                             .posts = g_ptr_array_new_with_free_func(g_free),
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
    Target *target = target_new(program, inspector->options->owner_of, NULL);
    traced_program_unref(program);
    if (!target || !translator_attach(target->translator, inspected->process)) {
        g_clear_pointer(&target, target_free);
        return "the program could not map the translated code";
    }
    target->snapshot = inspected->process;
    inspected->target = target;
    update_target(inspected);
    return NULL;
}

/* Returns a post that wants the thread traced, or NULL. */
static Post *arrive(const Inspected *inspected, uint64_t address)
{
    Post *first = NULL;
    for (guint i = 0; i < inspected->posts->len; i++) {
        Post *post = inspected->posts->pdata[i];
        Checkpoint *checkpoint = post->checkpoint;
        if (!stops_at(post, address))
            continue;
        if (checkpoint->kind == CHECK_REACHED)
            checkpoint->was_reached = true;
        else if (checkpoint->is_spare &&
                 (checkpoint->kind == CHECK_BY_TRACE || ++checkpoint->stops > SPARE_STOPS))
            checkpoint_give_up(checkpoint, NOT_PLANNED);
        else if (!first || checkpoint->kind > first->checkpoint->kind)
            first = post;
    }
    return first;
}

static void reached(void *context, Snapshot *process, bool may_run)
{
    Inspector *inspector = context;
    Inspected *inspected = g_hash_table_lookup(inspector->processes, process);
    struct user_regs_struct *registers = snapshot_registers(process);
    if (registers->rip == inspected->loader_hook) {
        /* It is an empty function. */
        snapshot_read(process, registers->rsp, &registers->rip, sizeof registers->rip);
        registers->rsp += sizeof registers->rip;
        inspected_scan(inspected);
        return;
    }
    Post *first = arrive(inspected, registers->rip);
    const char *obstacle = !first    ? NULL
                           : may_run ? prepare(inspector, inspected)
                                     : "another thread, process or signal handler entered it "
                                       "while one was being traced";
    if (obstacle)
        inspected_give_up_here(inspected, obstacle);
    if (!first || obstacle) {
        family_lift(process, registers->rip);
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
    for (guint i = 0; i < inspected->posts->len; i++) {
        const Post *post = inspected->posts->pdata[i];
        Checkpoint *checkpoint = post->checkpoint;
        /* A translation has no breakpoints. */
        for (guint j = 0; notes && checkpoint->kind == CHECK_REACHED && j < notes->len; j++) {
            const TraceBlock *block = g_array_index(notes, BlockNote, j).block;
            checkpoint->was_reached |=
                block && checkpoint->address + post->bias - block->address < block->length;
        }
        if (is_left_running)
            checkpoint_give_up(checkpoint, "a process that has it was left running");
    }
    g_clear_pointer(&inspected->target, target_free);
    g_ptr_array_unref(inspected->posts);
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
