/* The machine code's dependences are grouped by name, and the text adds what the optimiser erased,
 * and says which edit or clause deals with each. */
#include "planner/shared.h"

#include "planner/advising.h"
#include "planner/edits/remedy.h"
#include "planner/leftovers.h"

#include <math.h>

static const double HOT_SHARE = 0.05;

static void thing_clear(gpointer data)
{
    g_array_unref(((SharedThing *)data)->places);
}

static SharedThing *thing_at(const GArray *things, guint index)
{
    return &g_array_index(things, SharedThing, index);
}

static int compare_places(gconstpointer first, gconstpointer second)
{
    const SourcePosition *a = first, *b = second;
    return a->file != b->file ? g_strcmp0(a->file, b->file) : a->line - b->line;
}

static bool has_place(const SharedThing *thing, SourcePosition place)
{
    for (guint index = 0; index < thing->places->len; index++)
        if (compare_places(&g_array_index(thing->places, SourcePosition, index), &place) == 0)
            return true;
    return false;
}

static void add_place(SharedThing *thing, SourcePosition place)
{
    if (place.line && !has_place(thing, place))
        g_array_sort(g_array_append_val(thing->places, place), compare_places);
}

static SharedThing *add_thing(GArray *things, const char *name, SharingClass class)
{
    SharedThing thing = {name, class, g_array_new(FALSE, FALSE, sizeof(SourcePosition)),
                         .iteration_share = NAN};
    g_array_append_val(things, thing);
    return thing_at(things, things->len - 1);
}

/* A part without a name goes with whatever is touched on the same line. */
static bool belongs_to(const SharedThing *thing, const Dependence *dependence)
{
    SharingClass class = sharing_class_of(dependence);
    if (class == SHARING_OUTPUT || class == SHARING_INPUT || class == SHARING_EXIT ||
        thing->class == SHARING_EXIT)
        return thing->class == class;
    if (dependence->name)
        return dependence->name == thing->name;
    return has_place(thing, dependence->source) || has_place(thing, dependence->sink) ||
           (!thing->name && !thing->places->len && !dependence->sink.line && thing->class == class);
}

static void add_dependence(GArray *things, const Dependence *dependence)
{
    SharedThing *thing = NULL;
    for (guint index = 0; index < things->len && !thing; index++)
        thing = belongs_to(thing_at(things, index), dependence) ? thing_at(things, index) : NULL;
    thing = thing ? thing : add_thing(things, dependence->name, sharing_class_of(dependence));
    /* A Fortran `write` has scratch of its own. */
    if (dependence_blocks(dependence) &&
        (!thing->witness || dependence->kind < thing->witness->kind) &&
        (dependence->name || !thing->name)) {
        thing->class = sharing_class_of(dependence);
        thing->witness = dependence;
    }
    add_place(thing, dependence->source);
    add_place(thing, dependence->sink);
    if (dependence->iteration_share > 0)
        thing->iteration_share = fmax(thing->iteration_share, dependence->iteration_share);
}

static bool is_part_of(const char *name, const char *variable)
{
    return name && variable && g_str_has_prefix(name, variable) &&
           strchr(".[-", name[strlen(variable)]);
}

static void add_fix(GArray *things, const Fix *fix)
{
    bool is_found = false;
    for (guint index = 0; index < things->len; index++) {
        SharedThing *thing = thing_at(things, index);
        bool is_its_own = fix->class == SHARING_EXIT ? thing->class == SHARING_EXIT
                                                     : is_part_of(thing->name, fix->name);
        is_found |= is_its_own;
        if (is_its_own && (!thing->fix || !fix->is_written) &&
            (fix->is_written || !thing->witness)) {
            thing->fix = fix->text;
            thing->is_patched = fix->is_written;
        }
    }
    if (is_found || !fix->name)
        return;
    SharedThing *thing = add_thing(things, fix->name, fix->class);
    add_place(thing, fix->place);
    thing->fix = fix->text;
    thing->is_patched = fix->is_written;
}

/* The text names each scalar that the machine code carries in a register without a name. */
static void drop_explained(GArray *things, guint machine_count)
{
    bool text_adds_any = things->len > machine_count, text_adds_value = false;
    for (guint index = machine_count; index < things->len; index++)
        text_adds_value |= thing_at(things, index)->class != SHARING_SCRATCH;
    for (guint index = machine_count; index-- > 0;) {
        const SharedThing *thing = thing_at(things, index);
        bool is_explained = thing->witness
                                ? text_adds_value && thing->witness->storage == STORAGE_REGISTER
                                : text_adds_any;
        if (!thing->name && thing->class != SHARING_EXIT && is_explained)
            g_array_remove_index(things, index);
    }
}

static void add_remedy(SharedThing *thing, const Candidate *candidate)
{
    thing->changes_results = thing->class == SHARING_GENERATOR && !thing->is_patched;
    if (thing->fix)
        return;
    Finding alone = candidate->finding;
    g_autoptr(GArray) witness = alone.dependences = g_array_new(FALSE, FALSE, sizeof(Dependence));
    g_array_append_vals(witness, thing->witness, thing->witness != NULL);
    g_autofree char *remedy =
        thing->witness ? remedy_for_dependence(&(AdviceRequest){.finding = &alone}) : NULL;
    thing->fix = g_intern_string(remedy ? remedy
                                 : thing->class == SHARING_TOTAL
                                     ? "give each thread its own, and merge them after the loop"
                                     : "give each thread its own");
}

static GArray *list_things(const Plan *plan, const Candidate *candidate)
{
    const Finding *finding = &candidate->finding;
    GArray *things = g_array_new(FALSE, FALSE, sizeof(SharedThing));
    g_array_set_clear_func(things, thing_clear);
    for (int is_named = 1; is_named >= 0; is_named--)
        for (guint index = 0; index < finding_dependence_count(finding); index++)
            if (!!finding_dependence(finding, index)->name == is_named)
                add_dependence(things, finding_dependence(finding, index));
    guint machine_count = things->len;
    g_autoptr(GArray) fixes = plan_list_fixes(plan, candidate);
    for (guint index = 0; index < fixes->len; index++)
        add_fix(things, &g_array_index(fixes, Fix, index));
    drop_explained(things, machine_count);
    for (guint index = 0; index < things->len; index++)
        add_remedy(thing_at(things, index), candidate);
    return things;
}

SharedList shared_list(const Plan *plan, const Candidate *candidate)
{
    bool is_counted =
        plan_step_of(plan, candidate) &&
        (candidate->finding.verdict != VERDICT_DOACROSS || candidate_is_rewritten(candidate));
    double speedup =
        is_counted ? plan->forecast.speedup : leftovers_speedup_if_freed(plan, candidate);
    return (SharedList){candidate, list_things(plan, candidate), speedup};
}

bool shared_list_has(const Plan *plan, const Candidate *candidate, const char *name)
{
    g_autoptr(GArray) things = list_things(plan, candidate);
    for (guint index = 0; index < things->len; index++)
        if (g_strcmp0(thing_at(things, index)->name, name) == 0)
            return true;
    return false;
}

void shared_list_clear(SharedList *list)
{
    g_clear_pointer(&list->things, g_array_unref);
}

static void consider(Plan *plan, Candidate *candidate, double coverage)
{
    if (!candidate || candidate->region->site.kind != REGION_LOOP ||
        !candidate->region->site.line || coverage < HOT_SHARE ||
        candidate->finding.verdict == VERDICT_UNKNOWN || candidate->already_parallel ||
        candidate->in_runtime)
        return;
    plan_advise(plan, candidate);
    if (advice_is_ready(&candidate->advice))
        return;
    SharedList list = shared_list(plan, candidate);
    if (list.things->len)
        g_array_append_val(plan->shared, list);
    else
        shared_list_clear(&list);
}

void shared_list_hot_loops(Plan *plan)
{
    for (guint index = 0; index < plan->steps->len && !plan->scenario.nests; index++) {
        const Step *step = &g_array_index(plan->steps, Step, index);
        consider(plan, step->candidate, step->coverage);
    }
    for (guint index = 0; index < plan->leftovers->len; index++) {
        const Leftover *leftover = &g_array_index(plan->leftovers, Leftover, index);
        consider(plan, survey_context(plan->survey, leftover->region)->candidate,
                 leftover->coverage);
    }
}
