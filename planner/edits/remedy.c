/* The change that a loop needs where no pragma would do. */
#include "planner/edits/remedy.h"

/* The first dependence of a kind, or NULL. */
static const Dependence *dependence_of_kind(const Finding *finding, DependenceKind kind)
{
    for (guint index = 0; index < finding_dependence_count(finding); index++)
        if (finding_dependence(finding, index)->kind == kind)
            return finding_dependence(finding, index);
    return NULL;
}

static char *subject_of(const Dependence *dependence, const char *otherwise)
{
    return dependence->name ? g_strdup_printf("`%s`", dependence->name) : g_strdup(otherwise);
}

static char *generator_remedy(const char *subject)
{
    return g_strdup_printf(
        "all iterations draw from one generator (%s): give each iteration its own, "
        "seeded from the index; the numbers drawn will differ",
        subject);
}

static char *state_remedy(const Dependence *state)
{
    g_autofree char *routine = subject_of(state, "a routine");
    if (sharing_class_of(state) == SHARING_GENERATOR)
        return generator_remedy(routine);
    return g_strdup_printf(
        "%s does input or output, or keeps state between calls: compute into an array in "
        "a parallel loop, and make those calls in a serial one",
        routine);
}

static bool has_carried_inner_loop(const AdviceRequest *request)
{
    for (size_t index = 0; index < request->nested_count; index++)
        if (dependence_of_kind(request->nested[index].finding, DEPENDENCE_FLOW))
            return true;
    return false;
}

static char *flow_remedy(const AdviceRequest *request, const Dependence *flow)
{
    g_autofree char *subject = subject_of(flow, "a value");
    if (sharing_class_of(flow) == SHARING_GENERATOR)
        return generator_remedy(subject);
    if (request->finding->verdict == VERDICT_SERIAL)
        return g_strdup_printf(
            "each iteration needs %s from an earlier one: compute it from the index, turn "
            "a running sum into a scan, or parallelise a loop around or inside this one",
            subject);
    if (flow->distance >= DOACROSS_PARALLELISM)
        return g_strdup_printf(
            "iterations depend only on those %.0f before them: run blocks of %.0f one after "
            "another, each as a parallel loop",
            flow->distance, flow->distance);
    if (flow->is_array && has_carried_inner_loop(request))
        return g_strdup("run the nest as a wavefront: cut it into tiles, and put `ordered(2)` with "
                        "`depend(sink: ...)` on the two loops over them");
    return g_strdup_printf(
        "little of each iteration needs %s from the one before: split the loop, so that a "
        "serial one stores that for each iteration and a parallel one does the rest",
        subject);
}

char *remedy_for_dependence(const AdviceRequest *request)
{
    const Finding *finding = request->finding;
    const Dependence *found = NULL;
    if ((found = dependence_of_kind(finding, DEPENDENCE_STATE)))
        return state_remedy(found);
    if ((found = dependence_of_kind(finding, DEPENDENCE_FLOW)))
        return flow_remedy(request, found);
    if (dependence_of_kind(finding, DEPENDENCE_EXIT))
        return g_strdup(
            "each iteration decides whether another runs: run blocks of iterations in parallel, "
            "and test after each block");
    if ((found = dependence_of_kind(finding, DEPENDENCE_OUTPUT))) {
        g_autofree char *subject = subject_of(found, "an array");
        return g_strdup_printf(
            "iterations write the same elements of %s, and the last must win: divide the "
            "elements among the threads, in place of the iterations",
            subject);
    }
    if ((found = dependence_of_kind(finding, DEPENDENCE_ANTI))) {
        g_autofree char *subject = subject_of(found, "the array");
        return g_strdup_printf(
            "iterations read elements that later ones overwrite: copy %s before the loop "
            "and read from the copy, and the loop is parallel",
            subject);
    }
    return g_strdup("its iterations were not shown to be independent: check that by hand before "
                    "adding a pragma");
}

char *remedy_for_rust(const Finding *finding)
{
    GString *text = g_string_new("use the rayon crate: turn the loop into ");
    if (dependence_of_kind(finding, DEPENDENCE_REDUCTION))
        g_string_append(text, "`into_par_iter().map(...)` with `sum()` or `reduce()`");
    else
        g_string_append(text, "`par_iter_mut().enumerate().for_each(...)` over the slice that it "
                              "writes, or `par_chunks_mut()` for rows");
    if (dependence_of_kind(finding, DEPENDENCE_PRIVATE))
        g_string_append(text, ", and make the scratch buffer in `for_each_init()` or `map_init()`");
    return g_string_free(text, FALSE);
}
