/* Groups the conflicts of one window by the variable or heap block that they lie in, and classifies
 * each group as a dependence, a reduction, private storage, or nothing.
 *
 * Needs the taint analysis's account of what became of each carried value, and names from the
 * stopped process. Accesses that the static tests have classified are skipped. */
#include "fuse/traces/traced_loop.h"

#include "fuse/evidence/static_result.h"
#include "fuse/source/runtime_library.h"
#include "fuse/source/source_place.h"

enum { MAX_NAMED = 400 };

typedef enum { FLOW_UNUSED, FLOW_RESTORED, FLOW_REDUCES, FLOW_BLOCKS } FlowUse;

typedef struct {
    NamedStorage storage;
    GPtrArray *conflicts;
} ConflictGroup;

typedef struct {
    const TracedLoop *traced;
    const WatchResult *result;
    const NamingContext *naming;
    GArray *obligations;
} Sorter;

static const LoadedImage *image_at(const NamingContext *naming, uint64_t address)
{
    Memory layout = {.images = naming->images, .image_count = naming->image_count};
    return memory_image_at(&layout, address);
}

static bool find_place(const TracedLoop *traced, const NamingContext *naming, uint64_t instruction,
                       SourcePosition *position)
{
    const LoadedImage *image = instruction ? image_at(naming, instruction) : NULL;
    if (!image)
        return false;
    uint64_t address = instruction - image->bias;
    bool is_own =
        image->binary == traced->cfg->binary && cfg_block_at(traced->cfg, address, NULL) >= 0;
    return source_place_find(image->binary, address, is_own ? &traced->statement : NULL, position);
}

static const char *register_name(const TracedLoop *traced, uint64_t header, int location)
{
    const LoopStatement *statement = &traced->statement;
    g_autoptr(GArray) variables = debug_variables(traced->cfg->binary, header);
    for (guint i = 0; i < variables->len; i++) {
        const Variable *variable = &g_array_index(variables, Variable, i);
        if (variable->place == PLACE_REGISTER && variable->depth <= statement->depth &&
            (int)location_of_dwarf_register(variable->dwarf_register) == location)
            return g_intern_string(variable->name);
    }
    return NULL;
}

NamedStorage traced_storage(const TracedLoop *traced, const Conflict *conflict, const Watch *watch,
                            const NamingContext *naming)
{
    if (conflict->location != NO_REGISTER)
        return (NamedStorage){
            .name = watch->is_function
                        ? NULL
                        : register_name(traced, watch->header - naming->bias, conflict->location)};
    if (conflict->kind == DEPENDENCE_STATE)
        return (NamedStorage){.name = source_name_of(conflict->routine)};
    LoopFrame frame = {watch->is_function ? conflict->anchor : watch->header,
                       conflict->frame.stack_pointer,
                       conflict->frame.frame_pointer,
                       traced->statement.line,
                       traced->statement.end_line,
                       traced->statement.depth};
    return naming->name(naming->context, &frame, conflict->address,
                        conflict->sink ? conflict->sink : conflict->source);
}

Dependence traced_dependence(const TracedLoop *traced, const Conflict *conflict,
                             const NamingContext *naming, const NamedStorage *storage)
{
    const uint64_t widest_scalar = 8;
    int factor = traced->model ? traced->model->unrolling.factor : 1;
    bool is_steady = conflict->least_distance == conflict->most_distance;
    Dependence dependence = {
        .kind = conflict->kind,
        .storage = storage->storage,
        .name = storage->name,
        /* In an unrolled loop, a distance of one machine iteration gives no distance in the
         * source's. */
        .distance = is_steady && (factor == 1 || conflict->least_distance > 1)
                        ? (double)conflict->least_distance * factor
                        : 0,
        .bytes = storage->size,
        .is_array = storage->is_array || conflict->highest - conflict->lowest >= widest_scalar,
    };
    if (conflict->location != NO_REGISTER || conflict->kind == DEPENDENCE_STATE)
        dependence.is_array = false;
    bool sinks_in_library = !find_place(traced, naming, conflict->sink, &dependence.sink);
    if (sinks_in_library)
        find_place(traced, naming, conflict->anchor, &dependence.sink);
    /* No caller is known for a store in a library. A line that only reads is no guess for it. */
    if (!find_place(traced, naming, conflict->source, &dependence.source) &&
        ((conflict->source && sinks_in_library) || conflict->kind != DEPENDENCE_FLOW))
        dependence.source = dependence.sink;
    return dependence;
}

static const CarriedUpdate *update_at(const Sorter *sorter, uint64_t instruction)
{
    return g_hash_table_lookup(sorter->result->updates, GSIZE_TO_POINTER(instruction));
}

/* A wide access may count once for each half. */
static bool is_once_an_iteration(const Sorter *sorter, const Conflict *conflict)
{
    return conflict->iterations + 1 >= sorter->result->compared &&
           (conflict->count == conflict->iterations || conflict->count == 2 * conflict->iterations);
}

static bool is_extreme(unsigned folds)
{
    return folds == 1 << REDUCTION_MIN || folds == 1 << REDUCTION_MAX;
}

/* Each iteration adds a constant to it, and nothing else writes it. */
static bool is_induction(const Sorter *sorter, const ConflictGroup *object)
{
    bool steps = false;
    for (guint i = 0; i < object->conflicts->len; i++) {
        const Conflict *conflict = object->conflicts->pdata[i];
        const CarriedUpdate *update = update_at(sorter, conflict->source);
        if (conflict->kind != DEPENDENCE_FLOW)
            continue;
        if (conflict->source &&
            (!update || !update->only_steps ||
             (conflict->returns_home && !is_once_an_iteration(sorter, conflict))))
            return false;
        steps |= conflict->returns_home && conflict->lowest == conflict->highest;
    }
    return steps;
}

static FlowUse use_of(const Sorter *sorter, const Conflict *flow)
{
    const CarriedUpdate *update = update_at(sorter, flow->source);
    if (flow->is_used)
        return FLOW_BLOCKS;
    if (!flow->folds)
        return flow->returns_home ? FLOW_RESTORED : FLOW_UNUSED;
    bool is_one_fold = (flow->folds & (flow->folds - 1)) == 0;
    if (!is_one_fold || !(flow->returns_home || is_extreme(flow->folds)))
        return FLOW_BLOCKS;
    /* A store of a value that was not carried has no CarriedUpdate. */
    if (!flow->source || (!update && flow->source_rewrites))
        return FLOW_REDUCES;
    return update && update->folds == flow->folds && (!update->overwrites || update->is_guarded)
               ? FLOW_REDUCES
               : FLOW_BLOCKS;
}

/* The first iteration has none before it to meet. */
static double share_of_iterations(const Sorter *sorter, const Conflict *conflict)
{
    uint64_t compared = sorter->result->compared;
    return compared > 1 ? MIN((double)conflict->iterations / (double)(compared - 1), 1) : 0;
}

static void add(const Sorter *sorter, const ConflictGroup *object, const Conflict *conflict,
                DependenceKind kind, bool needs_first_value)
{
    Obligation obligation = {
        .kind = kind == DEPENDENCE_STATE            ? OBLIGATION_CALL
                : conflict->location == NO_REGISTER ? OBLIGATION_MEMORY
                                                    : OBLIGATION_VALUE,
        .evidence = EVIDENCE_PROBED,
        .has_dependence = true,
        .dependence = traced_dependence(sorter->traced, conflict, sorter->naming, &object->storage),
    };
    Dependence *dependence = &obligation.dependence;
    dependence->kind = kind;
    dependence->needs_first_value = needs_first_value;
    dependence->iteration_share = share_of_iterations(sorter, conflict);
    obligation.status = dependence_blocks(dependence) ? OBLIGATION_REFUTED : OBLIGATION_DISCHARGED;
    if (kind == DEPENDENCE_REDUCTION)
        dependence->reduction = __builtin_ctz(conflict->folds);
    if (!dependence_blocks(dependence)) {
        dependence->source = dependence->sink;
        dependence->distance = 0;
    }
    if (kind == DEPENDENCE_PRIVATE && conflict->is_read_after)
        obligation.note =
            reason_printf("what the last iteration leaves in %s is read after the loop",
                          reason_quoted(dependence->name, "its scratch memory"));
    /* Compilers carry values of their own, such as an element loaded one iteration early. */
    if (obligation.kind == OBLIGATION_VALUE && !dependence->name && dependence_blocks(dependence) &&
        sorter->traced->statement.line) {
        obligation.status = OBLIGATION_OPEN;
        obligation.note = reason_printf("%s reads a value from the iteration before, which may be "
                                        "the compiler's own",
                                        reason_line(dependence->sink));
    }
    if (obligation.kind == OBLIGATION_VALUE && dependence_blocks(dependence) &&
        sorter->traced->statement.has_inner_fragment)
        obligation = obligation_of_spread_loop();
    obligations_add(sorter->obligations, &obligation);
}

static bool is_fold_reader(const Sorter *sorter, const ConflictGroup *object, uint64_t instruction)
{
    for (guint i = 0; i < object->conflicts->len; i++) {
        const Conflict *flow = object->conflicts->pdata[i];
        if (flow->kind == DEPENDENCE_FLOW && flow->sink == instruction &&
            use_of(sorter, flow) == FLOW_REDUCES)
            return true;
    }
    return false;
}

/* Scratch memory is overwritten from the same address in most iterations, and is either read back
 * in its own iteration or written in every one. */
static bool is_scratch(const Sorter *sorter, const ConflictGroup *object)
{
    enum { FEW_ITERATIONS = 8 };
    uint64_t fixed_iterations = 0;
    bool serves = false;
    for (guint i = 0; i < object->conflicts->len; i++) {
        const Conflict *conflict = object->conflicts->pdata[i];
        if (conflict->kind != DEPENDENCE_OUTPUT)
            continue;
        if (conflict->leaves_leftovers)
            return false;
        if (2 * conflict->fixed_starts + 1 >= conflict->iterations)
            fixed_iterations += conflict->iterations;
        serves |= conflict->was_read;
    }
    /* Two iterations that meet, out of many, are more likely to share an element by accident. */
    serves &= !sorter->traced->is_exhaustive || fixed_iterations > 1 ||
              sorter->result->compared < FEW_ITERATIONS;
    return fixed_iterations && (serves || fixed_iterations + 1 >= sorter->result->compared);
}

static void classify_object(const Sorter *sorter, const ConflictGroup *object)
{
    FlowUse worst = FLOW_UNUSED;
    bool reads_first_value = false;
    for (guint i = 0; i < object->conflicts->len; i++) {
        const Conflict *conflict = object->conflicts->pdata[i];
        reads_first_value |= conflict->kind == DEPENDENCE_ANTI;
        if (conflict->kind == DEPENDENCE_FLOW)
            worst = MAX(worst, use_of(sorter, conflict));
    }
    if (worst == FLOW_BLOCKS && is_induction(sorter, object))
        return;
    bool is_private =
        worst == FLOW_RESTORED || (worst == FLOW_UNUSED && is_scratch(sorter, object));
    for (guint i = 0; i < object->conflicts->len; i++) {
        const Conflict *conflict = object->conflicts->pdata[i];
        FlowUse use = conflict->kind == DEPENDENCE_FLOW ? use_of(sorter, conflict) : FLOW_UNUSED;
        if (conflict->kind == DEPENDENCE_STATE || use == FLOW_BLOCKS)
            add(sorter, object, conflict, conflict->kind, false);
        else if (use == FLOW_REDUCES && worst == FLOW_REDUCES)
            add(sorter, object, conflict, DEPENDENCE_REDUCTION, false);
        else if (worst == FLOW_BLOCKS && sorter->traced->is_exhaustive &&
                 !object->storage.is_iteration_local)
            add(sorter, object, conflict, conflict->kind,
                false); /* an edit must know of them all */
        else if (worst == FLOW_BLOCKS || object->storage.is_iteration_local)
            continue;
        else if (is_private && (conflict->kind == DEPENDENCE_OUTPUT || use == FLOW_RESTORED))
            add(sorter, object, conflict, DEPENDENCE_PRIVATE,
                reads_first_value || worst == FLOW_RESTORED);
        else if (!is_private && conflict->kind != DEPENDENCE_FLOW &&
                 !is_fold_reader(sorter, object, conflict->source))
            add(sorter, object, conflict, conflict->kind, false);
    }
}

static bool is_classified(const Sorter *sorter, uint64_t instruction)
{
    return !instruction || addresses_have(sorter->traced->model->hints.classified,
                                          instruction - sorter->naming->bias);
}

/* The counts of a shared_ptr become atomic once a second thread starts. */
static bool counts_references(const Sorter *sorter, const Conflict *conflict)
{
    uint64_t instruction = conflict->sink ? conflict->sink : conflict->source;
    const LoadedImage *image = image_at(sorter->naming, instruction);
    size_t count = 0;
    const SourceFrame *frames =
        image ? debug_frames(image->binary, instruction - image->bias, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (frames[i].function && strstr(frames[i].function, "_Sp_counted_base"))
            return true;
    return false;
}

/* A run-time library fills in tables on first use, which is safe from any thread. */
static bool is_first_use(const Sorter *sorter, const Conflict *conflict)
{
    const LoadedImage *image =
        conflict->recurs ? NULL : image_at(sorter->naming, conflict->address);
    return image && runtime_library_kind(binary_path(image->binary)) != RUNTIME_NONE;
}

/* A stream's buffer is part of its state. */
static bool is_in_ordered_call(const Sorter *sorter, const Conflict *conflict)
{
    const GPtrArray *conflicts = sorter->result->conflicts;
    for (guint i = 0; conflict->kind != DEPENDENCE_STATE && i < conflicts->len; i++) {
        const Conflict *other = conflicts->pdata[i];
        if (other->kind == DEPENDENCE_STATE && other->sink == conflict->sink)
            return true;
    }
    return false;
}

static bool belongs_to(const ConflictGroup *object, const Conflict *conflict,
                       const NamedStorage *storage)
{
    const Conflict *first = object->conflicts->pdata[0];
    if (first->location != conflict->location ||
        (first->kind == DEPENDENCE_STATE) != (conflict->kind == DEPENDENCE_STATE))
        return false;
    /* In a recursion, the caller has a variable of the same name. */
    bool is_same_slot = storage->begin - conflict->frame.stack_pointer ==
                        object->storage.begin - first->frame.stack_pointer;
    if (storage->name || object->storage.name)
        return storage->name == object->storage.name &&
               storage->storage == object->storage.storage &&
               (storage->storage != STORAGE_STACK || is_same_slot ||
                storage->begin == object->storage.begin);
    if (storage->size && storage->storage == STORAGE_HEAP)
        return storage->begin == object->storage.begin;
    return conflict->lowest <= first->highest && first->lowest <= conflict->highest;
}

static void object_clear(void *object)
{
    g_ptr_array_unref(((ConflictGroup *)object)->conflicts);
}

static void add_to_object(GArray *objects, Conflict *conflict, NamedStorage storage)
{
    for (guint i = 0; i < objects->len; i++) {
        ConflictGroup *object = &g_array_index(objects, ConflictGroup, i);
        if (belongs_to(object, conflict, &storage)) {
            g_ptr_array_add(object->conflicts, conflict);
            return;
        }
    }
    ConflictGroup added = {storage, g_ptr_array_new()};
    g_ptr_array_add(added.conflicts, conflict);
    g_array_append_val(objects, added);
}

void sharing_classify(const TracedLoop *traced, const WatchResult *result,
                      const NamingContext *naming, GArray *obligations)
{
    Sorter sorter = {traced, result, naming, obligations};
    g_autoptr(GArray) objects = g_array_new(false, false, sizeof(ConflictGroup));
    g_array_set_clear_func(objects, object_clear);
    guint named = 0;
    for (guint i = 0; i < result->conflicts->len && named < MAX_NAMED; i++) {
        Conflict *conflict = result->conflicts->pdata[i];
        bool is_known = conflict->location == NO_REGISTER && conflict->kind != DEPENDENCE_STATE &&
                        is_classified(&sorter, conflict->source) &&
                        is_classified(&sorter, conflict->sink);
        is_known |=
            addresses_have(traced->model->hints.index_stores, conflict->source - naming->bias);
        if (conflict->count == 0 || is_known || is_in_ordered_call(&sorter, conflict) ||
            is_first_use(&sorter, conflict) || counts_references(&sorter, conflict))
            continue;
        named++;
        NamedStorage storage = traced_storage(traced, conflict, result->watch, naming);
        bool is_index = (!conflict->source || conflict->kind != DEPENDENCE_FLOW) &&
                        g_ptr_array_find(traced->model->hints.index_names, storage.name, NULL);
        bool is_libraries_own =
            conflict->is_in_internal_io && !storage.name && storage.storage == STORAGE_HEAP;
        if (!is_index && !is_libraries_own)
            add_to_object(objects, conflict, storage);
    }
    for (guint i = 0; i < objects->len; i++)
        classify_object(&sorter, &g_array_index(objects, ConflictGroup, i));
    if (result->has_lost_conflicts || named == MAX_NAMED)
        obligations_add_open(obligations, OBLIGATION_MEMORY,
                             "its iterations meet in too many places to sort out", 0);
}
