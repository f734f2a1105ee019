/* Keeps the hot calls and loops of a function, and has static/tasks compare them with the values of
 * several samples. The result is the group that saves most time, among those whose members were
 * found independent at least once and dependent never. */
#include "fuse/verdict/task_siblings.h"

#include "fuse/evidence/frame_binding.h"
#include "fuse/source/runtime_library.h"

enum { FEWEST_SAMPLES = 3, INSTRUCTION_BUDGET = 6000, CALLER_DEPTH = 2, MAX_EXAMINATIONS = 24 };

/* Of the function's time. */
static const double HOT_SHARE = 0.08, LEAST_SAVING = 0.08;

void sibling_set_clear(SiblingSet *sibling_set)
{
    for (int i = 0; i < sibling_set->count; i++)
        g_free(sibling_set->siblings[i].kept);
    g_clear_pointer(&sibling_set->graph, graph_free);
}

/* Once there is no room, the newcomer replaces a sibling that is too cold to have been compared. */
static Sibling *find_sibling(SiblingSet *sibling_set, const Sibling *wanted)
{
    Sibling *spare = NULL;
    for (int i = 0; i < sibling_set->count; i++) {
        Sibling *known = &sibling_set->siblings[i];
        if (known->is_call == wanted->is_call &&
            (known->is_call ? known->address == wanted->address : known->place == wanted->place))
            return known;
        spare = known->samples < FEWEST_SAMPLES ? known : spare;
    }
    if (sibling_set->count < MAX_PHASES)
        spare = &sibling_set->siblings[sibling_set->count++];
    if (spare)
        *spare = *wanted;
    return spare;
}

static guint hot_set(const SiblingSet *sibling_set)
{
    guint set = 0;
    for (int i = 0; i < sibling_set->count; i++)
        if (sibling_set->siblings[i].samples >= FEWEST_SAMPLES &&
            sibling_set->siblings[i].seconds >= HOT_SHARE * sibling_set->seconds)
            set |= 1U << i;
    return set;
}

bool sibling_set_count(SiblingSet *sibling_set, const Observation *observation,
                       const ActiveFunction *active)
{
    const ObservedFrame *frame = &observation->frames[active->frame];
    Sibling wanted = {.place = active->part,
                      .binary = frame->binary,
                      .address = active->jump ? active->jump : frame->address,
                      .is_call = active->is_in_call};
    Sibling *sibling = active->part ? find_sibling(sibling_set, &wanted) : NULL;
    sibling_set->place = active->place;
    sibling_set->seconds += observation->seconds;
    sibling_set->samples++;
    if (!sibling)
        return false;
    sibling->seconds += observation->seconds;
    if (++sibling->samples >= FEWEST_SAMPLES && !sibling->kept && frame->known_registers &&
        !active->jump) {
        sibling->kept = observation_copy(observation);
        sibling->kept_frame = active->frame;
    }
    guint hot = hot_set(sibling_set);
    return (hot & (hot - 1)) && sibling_set->examinations < MAX_EXAMINATIONS &&
           ((hot & ~sibling_set->hot_set) || sibling_set->samples >= sibling_set->next_examination);
}

/* The function's own frame among the inlined ones at an address, and how many follow it. */
static const SourceFrame *own_frame(const SiblingSet *sibling_set, Binary *binary, uint64_t address,
                                    size_t *inner_count)
{
    const Site *site = &sibling_set->place->site;
    size_t count;
    const SourceFrame *frames = debug_frames(binary, address, &count);
    for (size_t i = 0; i < count; i++) {
        *inner_count = count - i - 1;
        if (!site->is_inlined || frames[i].instance == site->address)
            return &frames[i];
    }
    return NULL;
}

static bool is_in_sibling(const SiblingSet *sibling_set, const Sibling *sibling, uint64_t address)
{
    const Cfg *cfg = sibling_set->graph->inlined->contexts[0].cfg;
    const Site *site = &sibling->place->site;
    int index, block = cfg_block_at(cfg, sibling->address, &index);
    if (sibling->is_call)
        return block >= 0 && cfg->blocks[block].instructions[index].address == address;
    size_t inner_count;
    const SourceFrame *own = own_frame(sibling_set, cfg->binary, address, &inner_count);
    if (!own)
        return false;
    if (site->kind == REGION_LOOP)
        return own->line >= site->line && own->line <= MAX(site->end_line, site->line) &&
               site->line;
    return inner_count > 0 && own[1].instance == site->address;
}

static int sibling_at(const void *data, uint64_t address)
{
    const SiblingSet *sibling_set = data;
    for (int i = 0; i < sibling_set->count; i++)
        if (sibling_set->hot_set >> i & 1 &&
            is_in_sibling(sibling_set, &sibling_set->siblings[i], address))
            return i;
    return NO_PHASE;
}

/* The system's libraries are left out, since their code would use up the budget. */
static Graph *build_graph(CfgCache *cfgs, const Cfg *cfg, const Observation *observation)
{
    g_autoptr(GPtrArray) libraries = g_ptr_array_new();
    for (int i = 0; i < observation->image_count; i++) {
        Binary *binary = observation->images[i].binary;
        if (binary && runtime_library_kind(binary_path(binary)) == RUNTIME_NONE)
            g_ptr_array_add(libraries, binary);
    }
    InliningRequest request = {.cfgs = cfgs,
                               .libraries = (Binary *const *)libraries->pdata,
                               .library_count = (int)libraries->len,
                               .budget = INSTRUCTION_BUDGET,
                               .copy_every_call = true};
    return graph_new(cfg, &request, NULL);
}

static void examine_sample(SiblingSet *sibling_set, const TaskExaminer *examiner,
                           const Observation *observation, int frame)
{
    Memory memory = observation_memory(observation, false);
    g_autoptr(Binding) binding =
        frame_bind(examiner->models, sibling_set->graph, observation, frame, &memory, CALLER_DEPTH);
    Relation relations[MAX_PHASES][MAX_PHASES];
    sibling_set->examinations++;
    if (!binding)
        return;
    phases_relate(sibling_set->graph, binding,
                  &(Phases){sibling_set->count, sibling_at, sibling_set}, relations);
    for (int i = 0; i < sibling_set->count; i++) {
        for (int j = 0; j < sibling_set->count; j++) {
            sibling_set->precedes[i][j] |= relations[i][j] != RELATION_UNRELATED;
            sibling_set->apart[i][j] += relations[i][j] == RELATION_APART;
            sibling_set->depends[i][j] |= relations[i][j] == RELATION_DEPENDS;
        }
    }
}

static bool is_hopeless(const SiblingSet *sibling_set)
{
    for (int i = 0; i < sibling_set->count; i++)
        for (int j = 0; j < sibling_set->count; j++)
            if (sibling_set->apart[i][j] && !sibling_set->depends[i][j])
                return false;
    return true;
}

void sibling_set_examine(SiblingSet *sibling_set, const TaskExaminer *examiner,
                         const Observation *observation, const ActiveFunction *active,
                         const Cfg *cfg)
{
    guint hot = hot_set(sibling_set);
    bool has_newcomer = hot & ~sibling_set->hot_set;
    sibling_set->hot_set |= hot;
    if (!sibling_set->graph)
        sibling_set->graph = build_graph(examiner->cfgs, cfg, observation);
    if (!active->jump)
        examine_sample(sibling_set, examiner, observation, active->frame);
    for (int i = 0; has_newcomer && i < sibling_set->count; i++) {
        Sibling *sibling = &sibling_set->siblings[i];
        if (!(hot >> i & 1) || !sibling->kept || sibling->kept->pid != observation->pid ||
            sibling->kept->time_ns == observation->time_ns)
            continue;
        sibling->kept->is_live = observation->is_live;
        examine_sample(sibling_set, examiner, sibling->kept, sibling->kept_frame);
    }
    guint samples = sibling_set->samples;
    sibling_set->next_examination =
        samples + (is_hopeless(sibling_set) ? 4 * samples : samples / 4);
    if (sibling_set->examinations >= MAX_EXAMINATIONS)
        g_clear_pointer(&sibling_set->graph, graph_free);
}

static bool are_apart(const SiblingSet *sibling_set, int earlier, int later)
{
    return sibling_set->apart[earlier][later] && !sibling_set->depends[earlier][later];
}

/* A spawned sibling also runs beside any that lies between it and the end of its group. */
static bool may_overlap(const SiblingSet *sibling_set, int earlier, int later)
{
    for (int other = 0; other < sibling_set->count; other++)
        if (sibling_set->precedes[earlier][other] && sibling_set->precedes[other][later] &&
            !are_apart(sibling_set, earlier, other))
            return false;
    return are_apart(sibling_set, earlier, later) && !sibling_set->precedes[later][earlier];
}

static bool is_group(const SiblingSet *sibling_set, guint set, guint *instances)
{
    *instances = G_MAXUINT;
    for (int i = 0; i < sibling_set->count; i++) {
        for (int j = 0; set >> i & 1 && j < sibling_set->count; j++) {
            if (i == j || !(set >> j & 1))
                continue;
            if (!may_overlap(sibling_set, i, j) && !may_overlap(sibling_set, j, i))
                return false;
            if (are_apart(sibling_set, i, j))
                *instances = MIN(*instances, sibling_set->apart[i][j]);
        }
    }
    return true;
}

static double saving_of(const SiblingSet *sibling_set, guint set)
{
    double sum = 0, longest = 0;
    for (int i = 0; i < sibling_set->count; i++) {
        double seconds = set >> i & 1 ? sibling_set->siblings[i].seconds : 0;
        sum += seconds;
        longest = MAX(longest, seconds);
    }
    return (sum - longest) / sibling_set->seconds;
}

static Task task_of(const SiblingSet *sibling_set, const Sibling *sibling)
{
    const Site *site = &sibling->place->site;
    Task task = {.line = site->line, .share = sibling->seconds / sibling_set->seconds};
    if (site->kind == REGION_LOOP)
        return task;
    size_t inner_count;
    const SourceFrame *own =
        own_frame(sibling_set, sibling->binary, sibling->address, &inner_count);
    return (Task){site->function, own ? own->line : 0, .share = task.share};
}

static GArray *list_tasks(const SiblingSet *sibling_set, guint set)
{
    GArray *tasks = g_array_new(false, true, sizeof(Task));
    g_array_set_size(tasks, __builtin_popcount(set));
    for (int i = 0; i < sibling_set->count; i++) {
        int rank = 0;
        for (int j = 0; j < sibling_set->count; j++)
            rank += set >> j & 1 && are_apart(sibling_set, j, i);
        if (set >> i & 1)
            g_array_index(tasks, Task, rank) = task_of(sibling_set, &sibling_set->siblings[i]);
    }
    return tasks;
}

Finding sibling_set_conclude(const SiblingSet *sibling_set)
{
    guint best = 0, instances = 0;
    for (guint set = 1; set <= sibling_set->hot_set; set++) {
        guint sample_count;
        if (!(set & ~sibling_set->hot_set) && is_group(sibling_set, set, &sample_count) &&
            saving_of(sibling_set, set) > MAX(saving_of(sibling_set, best), LEAST_SAVING))
            best = set, instances = sample_count;
    }
    Finding finding = finding_unknown(NULL);
    if (!best)
        return finding;
    Obligation apart = {OBLIGATION_MEMORY, OBLIGATION_DISCHARGED, .evidence = EVIDENCE_SAMPLED};
    Decision decision = decide(&apart, 1, true, 1);
    finding.verdict = decision.verdict;
    finding.evidence = decision.evidence;
    finding.reason = g_intern_static_string(
        "with the sampled pointers and bounds, none of these parts writes what another uses or "
        "needs its result; a counter or temporary that two of them name must be declared in each");
    finding.self_parallelism = 1 / (1 - saving_of(sibling_set, best));
    finding.instances = instances;
    finding.tasks = list_tasks(sibling_set, best);
    return finding;
}
