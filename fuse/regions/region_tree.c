/* Builds the region tree from samples. A call to a function that is already on the path returns to
 * that function's node, so recursion folds and the tree grows only with the code that runs. */
#include "fuse/regions/region_tree.h"

#include "fuse/source/runtime_library.h"

enum {
    NODE_LIMIT = 200000, /* beyond it, a new context counts as its caller */
    CALL_LINE_LIMIT = 32,
    LIBC_START_UP_FRAMES = 3,
};

typedef struct {
    const CodeStep *step;
    int frame;
    int call_line;
    bool is_recursive;
    uint64_t jump; /* where its function gave `frame` away by a tail call, or 0 */
} PathEntry;

static guint node_hash(const void *data)
{
    const RegionNode *node = data;
    return (g_direct_hash(node->parent) * 31 + g_direct_hash(node->place)) * 31 +
           (guint)node->jit_address;
}

static gboolean node_equal(const void *first, const void *second)
{
    const RegionNode *left = first, *right = second;
    return left->parent == right->parent && left->place == right->place &&
           left->jit_map == right->jit_map && left->jit_address == right->jit_address;
}

static void node_free(void *data)
{
    RegionNode *node = data;
    jit_map_unref(node->jit_map);
    g_clear_pointer(&node->machine_loops, g_array_unref);
    g_clear_pointer(&node->call_lines, g_array_unref);
    sampled_function_free(node->sampled_function);
    g_free(node);
}

RegionTree *region_tree_new(void)
{
    RegionTree *tree = g_new0(RegionTree, 1);
    tree->nodes = g_ptr_array_new_with_free_func(node_free);
    g_ptr_array_add(tree->nodes, g_new0(RegionNode, 1));
    tree->children = g_hash_table_new(node_hash, node_equal);
    tree->line_time = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tree->threads = g_hash_table_new(NULL, NULL);
    tree->runners = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return tree;
}

void region_tree_free(RegionTree *tree)
{
    if (!tree)
        return;
    g_hash_table_unref(tree->children);
    g_hash_table_unref(tree->line_time);
    g_hash_table_unref(tree->threads);
    g_hash_table_unref(tree->runners);
    g_ptr_array_unref(tree->nodes);
    g_free(tree);
}

void region_tree_start_window(RegionTree *tree)
{
    for (guint i = 0; i < tree->nodes->len; i++)
        ((RegionNode *)tree->nodes->pdata[i])->window = (NodeWindow){0};
    g_hash_table_remove_all(tree->line_time);
    g_hash_table_remove_all(tree->threads);
    tree->incomplete_stacks = 0;
}

static bool is_start_up(CodeMap *code, const QueuedSample *sample, int frame)
{
    const CodePath *path =
        code_map_find(code, sample->images[frame], sample->observation.frames[frame].address);
    return path->step_count > 0 && path->steps[0].place->is_start_up;
}

/* The frames that every thread starts with say nothing, so its own function hangs from the root.
 * The entry point, and those of libc just inside it, may have no names to be known by. */
static int outermost_own_frame(CodeMap *code, const QueuedSample *sample)
{
    int outermost = sample->observation.frame_count - 1, frame = outermost;
    for (; sample->is_whole && frame > 0; frame--) {
        const Image *image = sample->images[frame];
        bool is_libc_start = outermost - frame < LIBC_START_UP_FRAMES && image &&
                             runtime_library_kind(image->path) == RUNTIME_SYSTEM;
        if (frame != outermost && !is_libc_start && !is_start_up(code, sample, frame) &&
            !is_start_up(code, sample, frame - 1))
            break;
    }
    return frame;
}

/* A compiler may inline the first level of a recursion into its caller. */
static bool is_inlined_copy(const Site *copy, const Site *site)
{
    return copy->kind == REGION_FUNCTION && copy->is_inlined && !site->is_inlined && copy->line &&
           copy->function == site->function && copy->file == site->file && copy->line == site->line;
}

static void push_step(GArray *path, PathEntry entry)
{
    const Place *place = entry.step->place;
    bool can_recur = place->site.kind == REGION_FUNCTION && place->image;
    for (guint i = 0; can_recur && i < path->len; i++) {
        PathEntry *earlier = &g_array_index(path, PathEntry, i);
        bool is_copy = is_inlined_copy(&earlier->step->place->site, &place->site);
        if (earlier->step->place == place || is_copy) {
            earlier->frame = is_copy && !earlier->is_recursive ? entry.frame : earlier->frame;
            earlier->is_recursive = true;
            g_array_set_size(path, i + 1);
            return;
        }
    }
    g_array_append_val(path, entry);
}

static void push_steps(GArray *path, const CodePath *found, PathEntry entry)
{
    for (int i = 0; i < found->step_count; i++, entry.call_line = 0) {
        entry.step = &found->steps[i];
        push_step(path, entry);
    }
}

/* Returns the innermost frame's path that has a source line, or NULL. */
static const CodePath *trace_path(CodeMap *code, const QueuedSample *sample, GArray *path)
{
    const CodePath *with_line = NULL, *caller = NULL;
    int call_line = 0;
    for (int frame = outermost_own_frame(code, sample); frame >= 0; frame--) {
        const CodePath *found =
            code_map_find(code, sample->images[frame], sample->observation.frames[frame].address);
        uint64_t jump = caller ? code_map_find_jump(code, caller, found) : 0;
        if (jump) {
            const CodePath *left = code_map_find(code, sample->images[frame], jump);
            push_steps(path, left,
                       (PathEntry){.frame = frame, .call_line = call_line, .jump = jump});
            call_line = left->line;
        }
        push_steps(path, found, (PathEntry){.frame = frame, .call_line = call_line});
        call_line = found->line;
        caller = found;
        if (found->line > 0)
            with_line = found;
    }
    return with_line;
}

/* NULL once the tree is full. */
static RegionNode *child_of(RegionTree *tree, RegionNode *parent, const PathEntry *entry,
                            const QueuedSample *sample)
{
    RegionNode wanted = {.parent = parent, .place = entry->step->place};
    if (!wanted.place->image) {
        wanted.jit_map = sample->jit_map;
        wanted.jit_address = sample->observation.frames[entry->frame].address;
    }
    RegionNode *node = g_hash_table_lookup(tree->children, &wanted);
    if (node || tree->nodes->len == NODE_LIMIT)
        return node;
    node = g_memdup2(&wanted, sizeof wanted);
    node->index = tree->nodes->len;
    if (node->jit_map)
        jit_map_ref(node->jit_map);
    g_ptr_array_add(tree->nodes, node);
    g_hash_table_add(tree->children, node);
    return node;
}

static SampledLoop *sampled_loop_of(RegionNode *node, Collector *collector, const CodeStep *step)
{
    if (!node->machine_loops)
        node->machine_loops = g_array_new(false, false, sizeof(MachineLoop));
    for (guint i = 0; i < node->machine_loops->len; i++) {
        const MachineLoop *known = &g_array_index(node->machine_loops, MachineLoop, i);
        if (known->cfg == step->cfg && known->loop == step->loop)
            return known->sampled_loop;
    }
    MachineLoop added = {step->cfg, step->loop,
                         collector_add_loop(collector, step->cfg, step->loop, &step->statement)};
    g_array_append_val(node->machine_loops, added);
    return added.sampled_loop;
}

static void note_call_line(RegionNode *node, int line)
{
    if (!node->call_lines)
        node->call_lines = g_array_new(false, false, sizeof(int));
    for (guint i = 0; i < node->call_lines->len; i++) {
        if (g_array_index(node->call_lines, int, i) == line)
            return;
    }
    if (node->call_lines->len < CALL_LINE_LIMIT)
        g_array_append_val(node->call_lines, line);
}

static void charge(RegionNode *node, const PathEntry *entry, double seconds, bool is_parallel)
{
    node->window.seconds += seconds;
    node->window.parallel_seconds += is_parallel ? seconds : 0;
    node->is_recursive |= entry->is_recursive;
    if (entry->call_line > 0)
        note_call_line(node, entry->call_line);
}

static void charge_line(RegionTree *tree, const CodePath *position, double seconds)
{
    double *sum = g_hash_table_lookup(tree->line_time, position);
    if (!sum) {
        sum = g_new0(double, 1);
        g_hash_table_insert(tree->line_time, (void *)position, sum);
    }
    *sum += seconds;
}

static void count_thread(RegionTree *tree, RegionNode *top, const QueuedSample *sample)
{
    if (sample->is_whole &&
        g_hash_table_add(tree->threads, GINT_TO_POINTER(sample->observation.tid)))
        top->window.threads++;
}

/* At a low rate, a short serial phase is always near some other thread's sample. What tells it
 * from parallel work is that no other thread runs its code. */
static bool is_shared_by_threads(RegionTree *tree, const Place *place, const QueuedSample *sample)
{
    struct {
        pid_t pid, tid;
        bool is_shared;
    } *runner = g_hash_table_lookup(tree->runners, place);
    if (!runner) {
        runner = g_malloc0(sizeof *runner);
        g_hash_table_insert(tree->runners, (void *)place, runner);
    }
    const Observation *observation = &sample->observation;
    runner->is_shared |= runner->pid == observation->pid && runner->tid != observation->tid;
    runner->pid = observation->pid;
    runner->tid = observation->tid;
    return runner->is_shared;
}

/* `next` is what the function is running, or NULL in its own code. */
static void look_for_tasks(const RegionTree *tree, RegionNode *node, Collector *collector,
                           const Observation *observation, const PathEntry *entry,
                           const PathEntry *next)
{
    const double hot_share = 0.02;
    const RegionNode *root = tree->nodes->pdata[0];
    if (node->place->site.kind != REGION_FUNCTION || node->place->hides_loops ||
        (!node->sampled_function && node->window.seconds < hot_share * root->window.seconds))
        return;
    if (!node->sampled_function)
        node->sampled_function = sampled_function_new();
    ActiveFunction active = {node->place,
                             entry->frame,
                             node->is_recursive,
                             next ? next->step->place : NULL,
                             next && (next->frame != entry->frame || next->jump != entry->jump),
                             entry->jump};
    collector_observe_tasks(collector, node->sampled_function, observation, &active);
}

const RegionNode *region_tree_add(RegionTree *tree, CodeMap *code, Collector *collector,
                                  const QueuedSample *sample)
{
    g_autoptr(GArray) path = g_array_sized_new(false, false, sizeof(PathEntry), 32);
    g_autoptr(GArray) loops = g_array_sized_new(false, false, sizeof(ActiveLoop), 16);
    collector_meet(collector, &sample->observation);
    code_map_count_sample(code);
    const CodePath *position = trace_path(code, sample, path);
    if (position)
        charge_line(tree, position, sample->cost.seconds);

    RegionNode *node = tree->nodes->pdata[0];
    node->window.seconds += sample->cost.seconds;
    bool is_parallel = sample->has_company;
    for (guint i = 0; i < path->len; i++) {
        const PathEntry *entry = &g_array_index(path, PathEntry, i);
        const CodeStep *step = entry->step;
        bool is_same_statement = step->cfg && step->place == node->place;
        if (!is_same_statement) {
            RegionNode *child = child_of(tree, node, entry, sample);
            if (!child)
                break;
            node = child;
            is_parallel |=
                step->place->starts_parallel_work ||
                (sample->may_have_company && is_shared_by_threads(tree, step->place, sample));
            charge(node, entry, sample->cost.seconds, is_parallel);
            look_for_tasks(tree, node, collector, &sample->observation, entry,
                           i + 1 < path->len ? entry + 1 : NULL);
        }
        if (i == 0 && step->place->site.build &&
            runtime_library_kind(step->place->image->path) == RUNTIME_NONE)
            count_thread(tree, node, sample);
        if (step->cfg && entry->frame == 0)
            branch_trips_observe(&node->branch_trips, step->cfg, step->loop,
                                 sample->observation.frames[0].bias, sample->branches,
                                 sample->branch_count);
        if (step->cfg)
            g_array_append_vals(
                loops, &(ActiveLoop){sampled_loop_of(node, collector, step), entry->frame}, 1);
    }
    cost_add(&node->window.self, &sample->cost);
    tree->incomplete_stacks += sample->is_whole ? 0 : sample->cost.samples;
    collector_observe(collector, &sample->observation, (const ActiveLoop *)loops->data,
                      (int)loops->len);
    return node;
}
