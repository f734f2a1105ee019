/* Sums time windows into a bounded set of series, and writes them for Prometheus. */
#include "agent/metrics/exposition.h"

#include "agent/metrics/labels.h"
#include "agent/metrics/series.h"
#include "profile/merge.h"

#include <inttypes.h>

enum { MOST_ITEMS = 32, SHORTEST_GENERATION_SECONDS = 600 };
static const double TOLERATED_FOLDED_SHARE = 0.1;

/* One region of one executable in one cgroup. The root stands for their runs too. */
typedef struct {
    char *labels; /* those that every series of it has */
    Region sum;   /* its site, marks, own cost and finding */
    RunFacts run;
    uint64_t parent_key;
    uint64_t inclusive_samples;
    double measured[SERIES_MEASURE_COUNT], divided[SERIES_MEASURE_COUNT];
    bool holds_folded_finding;
    /* Scrapes outnumber changes to these lines, so they are kept. */
    GString *description, *finding, *items;
    json_t *finding_labels;
} RegionSeries;

struct Exposition {
    guint region_limit;
    GHashTable *by_labels;
    GPtrArray *entries;
    GHashTable *builds; /* interned id -> Build */
    gint64 generation;  /* when it began, in microseconds since the Unix epoch */
    double seconds_since_scrape, folded_since_scrape;
};

static void entry_free(gpointer data)
{
    RegionSeries *entry = data;
    g_free(entry->labels);
    finding_clear(&entry->sum.finding);
    g_string_free(entry->description, TRUE);
    g_string_free(entry->finding, TRUE);
    g_string_free(entry->items, TRUE);
    json_decref(entry->finding_labels);
    g_free(entry);
}

Exposition *exposition_new(guint region_limit)
{
    Exposition *exposition = g_new0(Exposition, 1);
    exposition->region_limit = region_limit;
    exposition->by_labels = g_hash_table_new(g_str_hash, g_str_equal);
    exposition->entries = g_ptr_array_new_with_free_func(entry_free);
    exposition->builds = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    exposition->generation = g_get_real_time();
    return exposition;
}

void exposition_free(Exposition *exposition)
{
    if (!exposition)
        return;
    g_hash_table_unref(exposition->by_labels);
    g_ptr_array_unref(exposition->entries);
    g_hash_table_unref(exposition->builds);
    g_free(exposition);
}

void exposition_append_header(GString *text, const char *name, const char *help)
{
    g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

void exposition_append_sample(GString *text, const char *name, const char *labels, double value)
{
    char buffer[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(text, name);
    if (*labels)
        g_string_append_c(g_string_append(g_string_append_c(text, '{'), labels + 1), '}');
    g_string_append_c(text, ' ');
    g_string_append(text, g_ascii_formatd(buffer, sizeof buffer, "%.15g", value));
    g_string_append_c(text, '\n');
}

/* Takes `more`. */
static void append_with_labels(GString *text, const char *name, const char *labels, json_t *more,
                               double value)
{
    g_autoptr(GString) all = g_string_new(labels);
    labels_append(all, more);
    json_decref(more);
    exposition_append_sample(text, name, all->str, value);
}

static void set_key(json_t *labels, const char *name, uint64_t key)
{
    json_object_set_new(labels, name, json_sprintf("%016" PRIx64, key));
}

static char *group_labels(const Exposition *exposition, const RunFacts *run)
{
    json_t *labels = json_object();
    labels_set(labels, "executable", run->executable);
    labels_set(labels, "cgroup", run->cgroup);
    json_object_set_new(labels, "generation",
                        json_sprintf("%" G_GINT64_FORMAT, exposition->generation));
    GString *text = g_string_new(NULL);
    labels_append(text, labels);
    json_decref(labels);
    return g_string_free(text, FALSE);
}

static void describe(RegionSeries *entry)
{
    json_t *labels = labels_add_record(json_object(), &region_fields, &entry->sum);
    set_key(labels, "parent", entry->parent_key);
    g_string_truncate(entry->description, 0);
    append_with_labels(entry->description, SERIES_REGION, entry->labels, labels, 1);
}

/* NULL where it is new and there is no room, unless it `must_exist`. */
static RegionSeries *find_entry(Exposition *exposition, const char *group, uint64_t key,
                                bool must_exist)
{
    g_autofree char *labels = g_strdup_printf("%s,code_region=\"%016" PRIx64 "\"", group, key);
    RegionSeries *entry = g_hash_table_lookup(exposition->by_labels, labels);
    if (entry || (exposition->entries->len >= exposition->region_limit && !must_exist))
        return entry;
    entry = g_new(RegionSeries, 1);
    *entry = (RegionSeries){
        .labels = g_steal_pointer(&labels),
        .sum.finding = finding_unknown(NULL),
        .description = g_string_new(NULL),
        .finding = g_string_new(NULL),
        .items = g_string_new(NULL),
    };
    g_ptr_array_add(exposition->entries, entry);
    g_hash_table_insert(exposition->by_labels, entry->labels, entry);
    return entry;
}

/* The finding as it is exported: without its chain of instructions, and with short lists. */
static json_t *bounded_labels(const Finding *finding)
{
    Finding bounded = finding_copy(finding);
    g_clear_pointer(&bounded.chain, g_array_unref);
    for (size_t i = 0; i < FINDING_LIST_COUNT; i++) {
        GArray *list = G_STRUCT_MEMBER(GArray *, &bounded, finding_lists[i].offset);
        if (!list || list->len <= MOST_ITEMS)
            continue;
        g_array_set_size(list, MOST_ITEMS);
        /* Advice from part of the list could leave a variable shared. */
        if (bounded.verdict != VERDICT_SERIAL) {
            bounded.verdict = VERDICT_UNKNOWN;
            bounded.reason = "it has too many dependences to export; plan from the agent's file";
        }
    }
    json_t *labels = labels_of_finding(&bounded);
    if (!finding_is_idle_doubt(finding))
        labels_set(labels, "binding", "1");
    finding_clear(&bounded);
    return labels;
}

/* Findings that differ only in their numbers have one shape, so a query can take one of each. */
static uint64_t shape_of(const json_t *labels)
{
    json_t *essence =
        json_pack("[O* O* O*]", json_object_get(labels, "verdict"),
                  json_object_get(labels, "evidence"), json_object_get(labels, "irregular"));
    for (size_t i = 0; i < FINDING_LIST_COUNT; i++)
        json_array_append(essence, json_object_get(labels, finding_lists[i].element->name));
    g_autofree char *text = json_dumps(essence, JSON_COMPACT);
    json_decref(essence);
    return labels_digest(text);
}

static void write_finding(RegionSeries *entry)
{
    json_t *labels = bounded_labels(&entry->sum.finding);
    if (json_equal(labels, entry->finding_labels)) {
        json_decref(labels);
        return;
    }
    json_decref(entry->finding_labels);
    entry->finding_labels = labels;

    g_autofree char *common =
        g_strdup_printf("%s,shape=\"%016" PRIx64 "\"", entry->labels, shape_of(labels));
    labels_append(g_string_assign(entry->finding, common), labels);
    g_string_truncate(entry->items, 0);
    for (size_t i = 0; i < FINDING_LIST_COUNT; i++) {
        const char *name = finding_lists[i].element->name;
        const json_t *list = json_object_get(labels, name);
        for (size_t position = 0; position < json_array_size(list); position++) {
            json_t *item = json_copy(json_array_get(list, position));
            labels_set(item, "list", name);
            json_object_set_new(item, "position", json_sprintf("%02zu", position));
            append_with_labels(entry->items, SERIES_FINDING_ITEM, common, item, 1);
        }
    }
}

static void add_finding(RegionSeries *entry, const Region *region)
{
    const Finding *finding = &region->finding;
    entry->inclusive_samples += region->total.samples;
    if (finding_is_blank(finding) || entry->holds_folded_finding)
        return;
    for (size_t i = 0; i < SERIES_MEASURE_COUNT; i++) {
        double rate = G_STRUCT_MEMBER(double, finding, series_measures[i].offset);
        if (rate > 0 && finding->verdict != VERDICT_UNKNOWN) {
            entry->measured[i] += region->total.seconds;
            entry->divided[i] += region->total.seconds / rate;
        }
    }
    finding_clear(&entry->sum.finding);
    entry->sum.finding = finding_copy(finding);
    write_finding(entry);
}

/* A dependence that was seen must not be lost with its region, so it passes to the region's
 * exported contexts. */
static void fold_finding(Exposition *exposition, const Region *region)
{
    if (!verdict_is_carried(region->finding.verdict))
        return;
    for (guint i = 0; i < exposition->entries->len; i++) {
        RegionSeries *entry = g_ptr_array_index(exposition->entries, i);
        if (site_is_same(&entry->sum.site, &region->site) &&
            !verdict_is_carried(entry->sum.finding.verdict)) {
            finding_merge(&entry->sum.finding, 0, &region->finding, 1);
            entry->holds_folded_finding = true;
            write_finding(entry);
        }
    }
}

static void add_build(Exposition *exposition, const Build *build)
{
    if (!build)
        return;
    Build *known = g_hash_table_lookup(exposition->builds, build->id);
    if (known)
        known->owner = owner_meet(known->owner, build->owner);
    else
        g_hash_table_insert(exposition->builds, (gpointer)build->id,
                            g_memdup2(build, sizeof *build));
}

static void add_region(RegionSeries *entry, const Region *region, uint64_t parent_key)
{
    bool is_new = entry->description->len == 0;
    if (is_new) {
        entry->sum.site = region->site;
        entry->parent_key = parent_key;
    }
    if (region_merge_marks(&entry->sum, region) || is_new)
        describe(entry);
    cost_add(&entry->sum.self, &region->self);
    add_finding(entry, region);
}

/* Hottest first, so that they get the room; a parent is never colder than its child. */
static int compare_hottest_first(gconstpointer left, gconstpointer right)
{
    const Region *a = *(const Region *const *)left, *b = *(const Region *const *)right;
    if (a->total.seconds != b->total.seconds)
        return a->total.seconds < b->total.seconds ? 1 : -1;
    return (a->id > b->id) - (a->id < b->id);
}

static RegionSeries *add_run(Exposition *exposition, const char *group, const RunFacts *run)
{
    RegionSeries *root = find_entry(exposition, group, 0, false);
    if (!root) {
        g_autofree char *other = group_labels(exposition, &(RunFacts){.executable = "[other]"});
        root = find_entry(exposition, other, 0, true);
    }
    if (root->run.event)
        run_merge(&root->run, run);
    else
        root->run = *run;
    return root;
}

void exposition_add(Exposition *exposition, const Profile *window)
{
    g_autofree char *group = group_labels(exposition, &window->run);
    g_autofree uint64_t *keys = labels_region_keys(window);
    g_autofree RegionSeries **homes = g_new(RegionSeries *, window->regions->len);
    homes[0] = add_run(exposition, group, &window->run);
    cost_add(&homes[0]->sum.self, &window->root->self);
    exposition->seconds_since_scrape += window->root->total.seconds;

    g_autoptr(GPtrArray) order = g_ptr_array_new();
    g_ptr_array_extend(order, window->regions, NULL, NULL);
    g_ptr_array_sort(order, compare_hottest_first);
    for (guint i = 1; i < order->len; i++) {
        const Region *region = g_ptr_array_index(order, i);
        RegionSeries *entry = find_entry(exposition, group, keys[region->id], false);
        homes[region->id] = entry ? entry : homes[region->parent->id];
        if (entry) {
            add_region(entry, region, keys[region->parent->id]);
            add_build(exposition, profile_build(window, region->site.build));
        } else {
            cost_add(&homes[region->id]->sum.self, &region->self);
            exposition->folded_since_scrape += region->self.seconds;
            fold_finding(exposition, region);
        }
    }
}

static void append_counter(const Exposition *exposition, GString *text,
                           const SeriesCounter *counter, const FieldSet *fields,
                           size_t record_offset)
{
    const Field *field = fields->fields;
    while (strcmp(field->name, counter->field) != 0)
        field++;
    exposition_append_header(text, counter->name, counter->help);
    for (guint i = 0; i < exposition->entries->len; i++) {
        const RegionSeries *entry = g_ptr_array_index(exposition->entries, i);
        size_t offset = record_offset + field->offset;
        double value = field->type == FIELD_COUNT ? (double)G_STRUCT_MEMBER(uint64_t, entry, offset)
                                                  : G_STRUCT_MEMBER(double, entry, offset);
        if (value > 0)
            exposition_append_sample(text, counter->name, entry->labels, value);
    }
}

static void append_measures(const Exposition *exposition, GString *text, const char *name,
                            size_t sums_offset)
{
    for (guint i = 0; i < exposition->entries->len; i++) {
        const RegionSeries *entry = g_ptr_array_index(exposition->entries, i);
        const double *sums = G_STRUCT_MEMBER_P(entry, sums_offset);
        for (size_t measure = 0; measure < SERIES_MEASURE_COUNT; measure++) {
            if (!(entry->measured[measure] > 0))
                continue;
            g_autofree char *labels = g_strconcat(entry->labels, ",measure=\"",
                                                  series_measures[measure].name, "\"", NULL);
            exposition_append_sample(text, name, labels, sums[measure]);
        }
    }
}

static void append_kept_lines(const Exposition *exposition, GString *text, size_t lines_offset)
{
    for (guint i = 0; i < exposition->entries->len; i++)
        g_string_append(
            text, G_STRUCT_MEMBER(GString *, exposition->entries->pdata[i], lines_offset)->str);
}

static void append_descriptions(const Exposition *exposition, GString *text)
{
    exposition_append_header(text, SERIES_REGION, "A region's code, and its place in the tree.");
    append_kept_lines(exposition, text, offsetof(RegionSeries, description));
    exposition_append_header(text, SERIES_FINDING_ITEM, "A dependence or a task of a finding.");
    append_kept_lines(exposition, text, offsetof(RegionSeries, items));

    exposition_append_header(text, SERIES_FINDING, "A region's verdict, and its samples so far.");
    for (guint i = 0; i < exposition->entries->len; i++) {
        const RegionSeries *entry = g_ptr_array_index(exposition->entries, i);
        if (entry->finding->len > 0)
            exposition_append_sample(text, SERIES_FINDING, entry->finding->str,
                                     (double)entry->inclusive_samples);
    }
    exposition_append_header(text, SERIES_RUN, "What was sampled, on how many cores and threads.");
    for (guint i = 0; i < exposition->entries->len; i++) {
        const RegionSeries *entry = g_ptr_array_index(exposition->entries, i);
        const RunFacts *run = &entry->run;
        RunFacts facts = {.event = run->event, .cores = run->cores, .threads = run->threads};
        if (run->event)
            append_with_labels(text, SERIES_RUN, entry->labels,
                               labels_add_record(json_object(), &run_fields, &facts), 1);
    }
    exposition_append_header(text, SERIES_WINDOWS, "Windows that had samples.");
    for (guint i = 0; i < exposition->entries->len; i++) {
        const RegionSeries *entry = g_ptr_array_index(exposition->entries, i);
        if (entry->run.event)
            exposition_append_sample(text, SERIES_WINDOWS, entry->labels, entry->run.merged + 1);
    }
    exposition_append_header(text, SERIES_BUILD, "A binary that holds some region.");
    g_autoptr(GList) builds = g_hash_table_get_values(exposition->builds);
    for (const GList *build = builds; build; build = build->next)
        append_with_labels(text, SERIES_BUILD, "",
                           labels_add_record(json_object(), &build_fields, build->data), 1);
}

/* Just after a scrape, so that nothing which was counted goes unseen. */
static void consider_new_generation(Exposition *exposition)
{
    gint64 now = g_get_real_time();
    if (now - exposition->generation > (gint64)SHORTEST_GENERATION_SECONDS * G_USEC_PER_SEC &&
        exposition->folded_since_scrape >
            TOLERATED_FOLDED_SHARE * exposition->seconds_since_scrape) {
        g_hash_table_remove_all(exposition->by_labels);
        g_hash_table_remove_all(exposition->builds);
        g_ptr_array_set_size(exposition->entries, 0);
        exposition->generation = now;
    }
    exposition->seconds_since_scrape = exposition->folded_since_scrape = 0;
}

void exposition_scrape(Exposition *exposition, GString *text)
{
    for (size_t i = 0; i < SERIES_COST_COUNT; i++)
        append_counter(exposition, text, &series_costs[i], &cost_fields,
                       offsetof(RegionSeries, sum));
    for (size_t i = 0; i < SERIES_RUN_COUNT; i++)
        append_counter(exposition, text, &series_runs[i], &run_fields, offsetof(RegionSeries, run));
    exposition_append_header(text, SERIES_MEASURED,
                             "A region's inclusive time while a measure of it was known.");
    append_measures(exposition, text, SERIES_MEASURED, offsetof(RegionSeries, measured));
    exposition_append_header(text, SERIES_DIVIDED, "The same time, divided by the measure.");
    append_measures(exposition, text, SERIES_DIVIDED, offsetof(RegionSeries, divided));
    append_descriptions(exposition, text);
    consider_new_generation(exposition);
}
