/* Builds the document that `plan --json` prints and the HTML report reads. */
#include "cli/plan/json.h"

#include "cli/document.h"
#include "cli/plan/shared_view.h"
#include "planner/lookup.h"
#include "planner/model/machine.h"
#include "planner/wording.h"

#include <math.h>
#include <string.h>

enum { SCHEMA_VERSION = 1, DIGITS = 9 };

static json_t *owned_text(char *text)
{
    g_autofree char *owned = text;
    return document_text(owned);
}

/* For quantities where 0 stands for "not known". */
static json_t *positive(double value)
{
    return value > 0 ? document_number(value) : json_null();
}

static void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

static json_t *position_json(const SourcePosition *position)
{
    return json_pack("{s:o, s:o, s:o, s:b}", "file", document_text(position->file), "line",
                     positive(position->line), "column", positive(position->column), "in_callee",
                     position->in_callee);
}

static json_t *dependence_json(const Dependence *dependence, const char *file)
{
    json_t *object = json_object();
    put(object, "kind", json_string(dependence_kind_name(dependence->kind)));
    put(object, "blocks", json_boolean(dependence_blocks(dependence)));
    put(object, "name", document_text(dependence->name));
    put(object, "storage", json_string(storage_name(dependence->storage)));
    put(object, "reduction", document_text(reduction_name(dependence->reduction)));
    put(object, "source", position_json(&dependence->source));
    put(object, "sink", position_json(&dependence->sink));
    put(object, "distance", positive(dependence->distance));
    put(object, "bytes", positive((double)dependence->bytes));
    put(object, "is_array", json_boolean(dependence->is_array));
    put(object, "needs_first_value", json_boolean(dependence->needs_first_value));
    put(object, "text", owned_text(wording_dependence(dependence, file)));
    return object;
}

json_t *plan_json_dependences(const Finding *finding, const char *file)
{
    json_t *dependences = json_array();
    for (guint i = 0; i < finding_dependence_count(finding); i++)
        json_array_append_new(dependences, dependence_json(finding_dependence(finding, i), file));
    return dependences;
}

static json_t *tasks_json(const GArray *tasks)
{
    json_t *array = json_array();
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        json_array_append_new(
            array, json_pack("{s:o, s:o, s:o}", "callee", document_text(task->callee), "line",
                             positive(task->line), "share", document_number(task->share)));
    }
    return array;
}

/* What only an analysed region has. */
static void put_analysis(json_t *object, const Finding *finding, const Site *site)
{
    put(object, "instances", document_number((double)finding->instances));
    put(object, "trials", document_number((double)finding->trials));
    put(object, "critical_cycles", document_number(finding->critical_cycles));
    put(object, "recurrence_cycles", document_number(finding->recurrence_cycles));
    put(object, "entry_bytes", document_number(finding->entry_bytes));
    put(object, "imbalance", document_number(finding->imbalance));
    put(object, "dependences", plan_json_dependences(finding, site->file));
    if (finding->tasks)
        put(object, "tasks", tasks_json(finding->tasks));
}

static json_t *reason_json(const Region *region)
{
    bool has_code = region->site.kind == REGION_LOOP || region->site.kind == REGION_FUNCTION;
    if (region->finding.reason)
        return document_text(region->finding.reason);
    return has_code ? owned_text(wording_reason(&region->finding, &region->site))
                    : json_string("it is outside the program's own code");
}

static json_t *region_json(const Profile *profile, const Region *region)
{
    const Site *site = &region->site;
    const Finding *finding = &region->finding;
    json_t *object = json_object();
    put(object, "id", json_integer(region->id));
    put(object, "parent", positive(region->parent->id));
    put(object, "kind", json_string(region_kind_name(site->kind)));
    put(object, "function", document_text(site->function));
    put(object, "file", document_text(site->file));
    put(object, "line", positive(site->line));
    put(object, "end_line", positive(site->line ? MAX(site->line, site->end_line) : 0));
    put(object, "address", document_number((double)site->address));
    put(object, "coverage", document_number(profile_share(profile, region->total.seconds)));
    put(object, "self_coverage", document_number(profile_share(profile, region->self.seconds)));
    put(object, "samples", document_number((double)region->total.samples));
    put(object, "trip_count", document_number(finding->trip_count));
    put(object, "self_parallelism", document_number(finding->self_parallelism));
    put(object, "verdict", json_string(verdict_name(finding->verdict)));
    put(object, "evidence", document_text(evidence_name(finding->evidence)));
    put(object, "reason", reason_json(region));
    put(object, "already_parallel", json_boolean(region->already_parallel));
    if (region->total.cycles > 0)
        put(object, "ipc", positive(region->total.instructions / region->total.cycles));
    if (site->kind == REGION_LOOP || !finding_is_blank(finding))
        put_analysis(object, finding, site);
    return object;
}

static int append_bytes(const char *bytes, size_t length, void *text)
{
    g_string_append_len(text, bytes, (gssize)length);
    return 0;
}

static void append_value(GString *text, json_t *value, size_t flags)
{
    json_dump_callback(value, append_bytes, text, flags | JSON_REAL_PRECISION(DIGITS));
    json_decref(value);
}

/* Regions are written one at a time, which halves the time for a large profile. Under --only the
 * ancestors stay too, so that every parent is listed. */
static void append_regions(GString *text, const Plan *plan)
{
    const Profile *profile = plan->profile;
    g_autofree bool *is_listed = g_new0(bool, profile->regions->len);
    for (guint id = profile->regions->len - 1; id > 0; id--) {
        is_listed[id] |= plan->survey->contexts[id].in_focus;
        is_listed[profile_region_at(profile, id)->parent->id] |= is_listed[id];
    }
    const char *separator = "\n    ";
    for (guint id = 1; id < profile->regions->len; id++) {
        if (!is_listed[id])
            continue;
        g_string_append(text, separator);
        append_value(text, region_json(profile, profile_region_at(profile, id)), JSON_COMPACT);
        separator = ",\n    ";
    }
}

static void put_forecast(json_t *object, const Forecast *forecast)
{
    put(object, "speedup", json_real(forecast->speedup));
    put(object, "speedup_low", json_real(forecast->low));
    put(object, "speedup_high", json_real(forecast->high));
    put(object, "limit", json_string(limit_name(forecast->limit)));
}

static json_t *step_json(const Plan *plan, const Step *step)
{
    json_t *object = json_pack("{s:i}", "region", step->region->id);
    put_forecast(object, &step->forecast);
    double measured = candidate_measured_speedup(step->candidate, plan->scenario.cores);
    put(object, "measured", measured > 0 ? document_number(measured) : json_null());
    put(object, "pragma", document_text(step->pragma));
    put(object, "change", document_text(step->change));
    put(object, "in_patch", json_boolean(step->is_ready));
    put(object, "is_candidate", json_boolean(step->is_candidate));
    put(object, "is_assumed", json_boolean(step->candidate->advice.rewrite.is_assumed));
    put(object, "note", document_text(step->note));
    put(object, "location", owned_text(lookup_location(&step->region->site)));
    put(object, "coverage", document_number(step->coverage));
    put(object, "verdict", json_string(verdict_name(step->candidate->finding.verdict)));
    put(object, "evidence", document_text(evidence_name(step->candidate->finding.evidence)));
    json_t *contexts = json_array();
    for (guint i = 0; i < step->candidate->contexts->len; i++)
        json_array_append_new(
            contexts,
            json_integer(((const Region *)g_ptr_array_index(step->candidate->contexts, i))->id));
    put(object, "contexts", contexts);
    return object;
}

static json_t *steps_json(const Plan *plan)
{
    json_t *array = json_array();
    for (guint i = 0; i < plan->steps->len; i++)
        json_array_append_new(array, step_json(plan, &g_array_index(plan->steps, Step, i)));
    return array;
}

static json_t *leftovers_json(const Plan *plan)
{
    json_t *array = json_array();
    for (guint i = 0; i < plan->leftovers->len; i++) {
        const Leftover *leftover = &g_array_index(plan->leftovers, Leftover, i);
        json_array_append_new(array, json_pack("{s:i, s:o, s:o}", "region", leftover->region->id,
                                               "coverage", document_number(leftover->coverage),
                                               "why", document_text(leftover->why)));
    }
    return array;
}

static json_t *blocker_json(const Blocker *blocker)
{
    if (!blocker->candidate)
        return json_null();
    const Region *region = blocker->candidate->region;
    return json_pack("{s:i, s:o, s:i, s:f}", "region", region->id, "dependence",
                     dependence_json(blocker->dependence, region->site.file), "others",
                     blocker->others, "speedup", blocker->speedup);
}

static json_t *curve_json(const Plan *plan)
{
    json_t *array = json_array();
    for (int i = 0; i < PLAN_CURVE_POINTS; i++) {
        json_t *point = json_pack("{s:i}", "cores", plan->curve[i].cores);
        put_forecast(point, &plan->curve[i]);
        put(point, "limited_by", json_string(limit_description(plan->curve[i].limit)));
        json_array_append_new(array, point);
    }
    return array;
}

static double row_seconds(const Profile *profile, RegionKind kind)
{
    double seconds = 0;
    for (const Region *row = profile->root->first_child; row; row = row->next_sibling)
        seconds += row->site.kind == kind ? row->total.seconds : 0;
    return seconds;
}

static json_t *run_json(const Profile *profile)
{
    const RunFacts *run = &profile->run;
    json_t *object = json_object(), *parameters = json_object();
    put(object, "event", document_text(run->event));
    put(object, "samples", document_number((double)run->samples));
    put(object, "lost", document_number((double)run->lost));
    put(object, "seconds", json_real(run->seconds));
    put(object, "kernel_seconds", json_real(row_seconds(profile, REGION_KERNEL)));
    put(object, "waiting_seconds", json_real(row_seconds(profile, REGION_WAITING)));
    put(object, "incomplete_stacks", document_number((double)run->incomplete_stacks));
    put(object, "probe_hits", document_number((double)run->probe_hits));
    put(object, "threads", positive(run->threads));
    put(object, "executable", document_text(run->executable));
    put(object, "runs", json_integer(run->merged + 1));
    for (guint i = 0; i < profile->parameters->len; i++) {
        const Parameter *parameter = &g_array_index(profile->parameters, Parameter, i);
        json_object_set_new(parameters, parameter->name, document_number(parameter->value));
    }
    put(object, "parameters", parameters);
    return object;
}

static json_t *summary_json(const Plan *plan)
{
    json_t *document =
        json_pack("{s:i, s:s, s:i}", "schema", SCHEMA_VERSION, "personality",
                  plan->scenario.nests ? "cilk" : "openmp", "cores", plan->scenario.cores);
    put_forecast(document, &plan->forecast);
    put(document, "patch_speedup", json_real(plan->patched.speedup));
    put(document, "verify_command", document_text(plan->verify_command));
    put(document, "run", run_json(plan->profile));
    put(document, "machine", machine_to_json(&plan->survey->machine));
    put(document, "plan", steps_json(plan));
    put(document, "why_empty", document_text(plan->why_empty));
    put(document, "unplanned", leftovers_json(plan));
    put(document, "shared", shared_view_json(plan));
    put(document, "blocker", blocker_json(&plan->blocker));
    put(document, "curve", curve_json(plan));
    json_t *notes = json_array();
    for (guint i = 0; i < plan->notes->len; i++)
        json_array_append_new(notes, document_text(g_ptr_array_index(plan->notes, i)));
    put(document, "notes", notes);
    return document;
}

char *plan_json(const Plan *plan)
{
    GString *text = g_string_new("{");
    append_value(text, summary_json(plan), JSON_INDENT(2) | JSON_EMBED);
    g_string_truncate(text, text->len - strlen("\n"));
    g_string_append(text, ",\n  \"regions\": [");
    append_regions(text, plan);
    return g_string_free(g_string_append(text, "\n  ]\n}"), FALSE);
}
