/* Queries the agents' series, and rebuilds the region tree from them. */
#include "agent/metrics/prometheus.h"

#include "agent/error.h"
#include "agent/metrics/labels.h"
#include "agent/metrics/prometheus_client.h"
#include "agent/metrics/series.h"
#include "profile/merge.h"

#include <math.h>

enum { DEFAULT_RANGE_SECONDS = 7 * 24 * 3600, MOST_WINDOWS = 1 << 29 };

/* An agent that two replicas scrape, or whose target is relabelled, has each counter twice. */
#define ONCE_EACH "max by (generation, executable, cgroup, code_region, measure) "

typedef struct {
    PrometheusClient *client;
    char *matchers; /* of the filter, each followed by a comma */
    gint64 range_seconds;
    Profile *profile;
    json_t *descriptions; /* region key -> the labels of its site and its marks */
    GHashTable *regions;  /* region key -> Region */
    bool is_malformed;
} SeriesReader;

static char *matchers_of(const RunFilter *filter)
{
    json_auto_t *patterns = json_object();
    if (filter->executable) {
        g_autofree char *name = g_regex_escape_string(filter->executable, -1);
        json_object_set_new(patterns, "executable", json_sprintf("(.*/)?%s", name));
    }
    if (filter->cgroup) {
        size_t length = strlen(filter->cgroup);
        while (length > 0 && filter->cgroup[length - 1] == '/')
            length--;
        g_autofree char *name = g_regex_escape_string(filter->cgroup, (int)length);
        json_object_set_new(patterns, "cgroup", json_sprintf("%s(/.*)?", name));
    }
    GString *text = g_string_new("");
    const char *label;
    json_t *pattern;
    json_object_foreach(patterns, label, pattern)
    {
        g_autofree char *quoted = json_dumps(pattern, JSON_ENCODE_ANY);
        g_string_append_printf(text, "%s=~%s,", label, quoted);
    }
    return g_string_free(text, FALSE);
}

/* An expression for the last value in the range of each series of a metric. */
static char *latest(const SeriesReader *reader, const char *metric, const char *matcher)
{
    return g_strdup_printf("last_over_time(%s{%s%s}[%" G_GINT64_FORMAT "s])", metric,
                           reader->matchers, matcher, reader->range_seconds);
}

/* increase() would extrapolate, and miss all that a series held at its first scrape. A series
 * starts at zero and never resets, so its last value less its last before the range is exact. */
static const json_t *query_growth(const SeriesReader *reader, const char *metric,
                                  const char *grouping)
{
    g_autofree char *last = latest(reader, metric, "");
    g_autofree char *query = g_strdup_printf(
        "sum by (%s) (" ONCE_EACH "(%s) - " ONCE_EACH
        "(last_over_time(%s{%s}[1h] offset %" G_GINT64_FORMAT "s)) or " ONCE_EACH "(%s)) > 0",
        grouping, last, metric, reader->matchers, reader->range_seconds, last);
    return prometheus_query(reader->client, query);
}

/* The distinct records that the labels of some series give. */
static const json_t *query_records(const SeriesReader *reader, const char *series, const char *keys,
                                   const FieldSet *fields)
{
    g_autoptr(GString) query = g_string_new("max by (");
    g_string_append(query, keys);
    for (size_t i = 0; i < fields->count; i++)
        g_string_append_printf(query, "%s,", fields->fields[i].name);
    g_string_append_printf(query, ") (%s)", series);
    return prometheus_query(reader->client, query->str);
}

static double value_of(const json_t *row)
{
    return g_ascii_strtod(labels_get(row, "value"), NULL);
}

static const char *key_of(const json_t *row)
{
    const char *key = labels_get(row, "code_region");
    return key ? key : "";
}

static void read_record(SeriesReader *reader, const json_t *labels, const FieldSet *fields,
                        void *record)
{
    reader->is_malformed |= !labels_read_record(labels, fields, record);
}

static void read_run(SeriesReader *reader)
{
    RunFacts *run = &reader->profile->run;
    json_auto_t *sums = json_object();
    for (size_t i = 0; i < SERIES_RUN_COUNT; i++) {
        const json_t *row = json_array_get(query_growth(reader, series_runs[i].name, ""), 0);
        labels_set(sums, series_runs[i].field, labels_get(row, "value"));
    }
    RunFacts totals = {0};
    read_record(reader, sums, &run_fields, &totals);

    g_autofree char *series = latest(reader, SERIES_RUN, "");
    g_autofree char *query =
        g_strdup_printf("max by (event, executable, cores, threads) (%s)", series);
    const json_t *rows = prometheus_query(reader->client, query);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        RunFacts facts = {0};
        read_record(reader, json_array_get(rows, i), &run_fields, i ? &facts : run);
        if (i)
            run_merge(run, &facts);
    }
    totals.event = run->event;
    totals.executable = run->executable;
    run_merge(run, &totals);
    const json_t *windows = json_array_get(query_growth(reader, SERIES_WINDOWS, ""), 0);
    run->merged = windows ? (int)fmin(value_of(windows), MOST_WINDOWS) - 1 : 0;
    run->start_time = (double)g_get_real_time() / G_USEC_PER_SEC - (double)reader->range_seconds;
}

static void read_descriptions(SeriesReader *reader)
{
    g_autofree char *series = latest(reader, SERIES_REGION, "");
    const json_t *rows = query_records(reader, series, "code_region,parent,", &region_fields);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        /* A mark is a label only once it is set, so the union of the labels has every mark. */
        json_t *row = json_array_get(rows, i);
        json_t *known = json_object_get(reader->descriptions, key_of(row));
        if (known)
            json_object_update(known, row);
        else
            json_object_set(reader->descriptions, key_of(row), row);
    }
}

/* Adds a region and its ancestors to the tree. One that no series describes counts as the root. */
static Region *place_region(SeriesReader *reader, const char *key)
{
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    Region *region = NULL;
    while (key && !(region = g_hash_table_lookup(reader->regions, key))) {
        json_t *labels = json_object_get(reader->descriptions, key);
        if (!labels || missing->len > json_object_size(reader->descriptions))
            break;
        g_ptr_array_add(missing, labels);
        key = labels_get(labels, "parent");
    }
    region = region ? region : reader->profile->root;
    for (guint i = missing->len; i-- > 0;) {
        const json_t *labels = g_ptr_array_index(missing, i);
        Region given = {0};
        read_record(reader, labels, &region_fields, &given);
        reader->is_malformed |= given.site.kind == REGION_ROOT;
        region = profile_region(reader->profile, region, &given.site);
        region_merge_marks(region, &given);
        g_hash_table_insert(reader->regions, (gpointer)key_of(labels), region);
    }
    return region;
}

static void read_costs(SeriesReader *reader, const SeriesCounter *counter)
{
    const json_t *rows = query_growth(reader, counter->name, "code_region");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        json_auto_t *labels = json_pack("{sO}", counter->field, json_object_get(row, "value"));
        Region given = {0}, *region = place_region(reader, key_of(row));
        read_record(reader, labels, &cost_fields, &given);
        cost_add(&region->self, &given.self);
    }
}

static char *finding_key(const json_t *row)
{
    return g_strconcat(key_of(row), " ", labels_get(row, "shape"), NULL);
}

/* Returns an object that maps the key of each finding to its lists. */
static json_t *read_items(const SeriesReader *reader)
{
    g_autofree char *series = latest(reader, SERIES_FINDING_ITEM, "");
    g_autofree char *query =
        g_strdup_printf("topk by (code_region, shape, list, position) (1, %s)", series);
    const json_t *rows = prometheus_query(reader->client, query);
    json_t *findings = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        g_autofree char *key = finding_key(row);
        const char *name = labels_get(row, "list"), *position = labels_get(row, "position");
        if (!name || !position)
            continue;
        if (!json_object_get(findings, key))
            json_object_set_new(findings, key, json_object());
        json_t *lists = json_object_get(findings, key);
        if (!json_object_get(lists, name))
            json_object_set_new(lists, name, json_array());
        json_t *list = json_object_get(lists, name);
        size_t place = 0;
        while (place < json_array_size(list) &&
               strcmp(labels_get(json_array_get(list, place), "position"), position) < 0)
            place++;
        json_array_insert(list, place, row);
    }
    return findings;
}

/* As in an agent's file, a host's verdict replaces its earlier `unknown`. Between hosts, findings
 * merge as those of files do. */
static void read_findings(SeriesReader *reader)
{
    json_auto_t *items = read_items(reader);
    g_autofree char *series = latest(reader, SERIES_FINDING, "");
    g_autofree char *binding = latest(reader, SERIES_FINDING, "binding=\"1\"");
    g_autofree char *query = g_strdup_printf(
        "topk by (code_region, shape) (1, %s or on (instance, code_region) %s)", binding, series);
    const json_t *rows = prometheus_query(reader->client, query);
    g_autofree double *weights = g_new0(double, reader->profile->regions->len);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        Region *region = g_hash_table_lookup(reader->regions, key_of(row));
        if (!region)
            continue;
        g_autofree char *key = finding_key(row);
        json_object_update(row, json_object_get(items, key));
        Finding finding;
        reader->is_malformed |= !labels_read_finding(row, &finding);
        finding_merge(&region->finding, weights[region->id], &finding, value_of(row));
        weights[region->id] += value_of(row);
        finding_clear(&finding);
    }
}

static void read_measures(SeriesReader *reader)
{
    json_auto_t *measured = json_object();
    const json_t *rows = query_growth(reader, SERIES_MEASURED, "code_region, measure");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        g_autofree char *key = g_strconcat(key_of(row), labels_get(row, "measure"), NULL);
        json_object_set_new(measured, key, json_real(value_of(row)));
    }
    rows = query_growth(reader, SERIES_DIVIDED, "code_region, measure");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = labels_get(row, "measure");
        g_autofree char *key = g_strconcat(key_of(row), name, NULL);
        double rate = json_real_value(json_object_get(measured, key)) / value_of(row);
        Region *region = g_hash_table_lookup(reader->regions, key_of(row));
        for (size_t m = 0; region && rate > 0 && m < SERIES_MEASURE_COUNT; m++) {
            double *measure = G_STRUCT_MEMBER_P(&region->finding, series_measures[m].offset);
            /* Clean hosts do not make a loop that is serial on one any easier to run in parallel.
             */
            bool is_bound = measure == &region->finding.self_parallelism &&
                            !verdict_is_parallel(region->finding.verdict);
            if (g_strcmp0(name, series_measures[m].name) == 0 && !is_bound)
                *measure = rate;
        }
    }
}

static void read_builds(SeriesReader *reader)
{
    g_autofree char *series = g_strdup_printf(
        "last_over_time(" SERIES_BUILD "[%" G_GINT64_FORMAT "s])", reader->range_seconds);
    const json_t *rows = query_records(reader, series, "", &build_fields);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        Build build = {0};
        read_record(reader, json_array_get(rows, i), &build_fields, &build);
        profile_add_build(reader->profile, &build);
    }
}

static bool read_profile(SeriesReader *reader, GError **error)
{
    read_run(reader);
    read_descriptions(reader);
    for (size_t i = 0; i < SERIES_COST_COUNT; i++)
        read_costs(reader, &series_costs[i]);
    read_findings(reader);
    read_measures(reader);
    read_builds(reader);
    profile_total(reader->profile);

    const char *name = prometheus_client_name(reader->client);
    if (prometheus_client_failure(reader->client))
        return agent_fail(error, "%s", prometheus_client_failure(reader->client)->message);
    if (reader->is_malformed)
        return agent_fail(error,
                          "%s holds kremperf_ series that this version cannot read; use the "
                          "agents' version, and keep their labels when scraping",
                          name);
    if (!(reader->profile->root->total.seconds > 0))
        return agent_fail(error,
                          "%s holds no samples that fit; check that it scrapes `kremperf agent "
                          "--listen`, or widen --since, --executable or --cgroup",
                          name);
    const char *warning = prometheus_client_warning(reader->client);
    g_autofree char *note = g_strconcat("The answer may be partial: ", warning, NULL);
    if (warning)
        profile_add_note(reader->profile, note);
    profile_add_note(reader->profile, SERIES_TIME_NOTE);
    return true;
}

Profile *prometheus_read(const char *url, const RunFilter *filter, GError **error)
{
    double now = (double)g_get_real_time() / G_USEC_PER_SEC;
    g_autoptr(PrometheusClient) client = prometheus_client_new(url, now, error);
    if (!client)
        return NULL;
    g_autoptr(Profile) profile = profile_new();
    g_autofree char *matchers = matchers_of(filter);
    json_auto_t *descriptions = json_object();
    g_autoptr(GHashTable) regions = g_hash_table_new(g_str_hash, g_str_equal);
    double range = filter->since > 0 ? fmax(round(now - filter->since), 1) : DEFAULT_RANGE_SECONDS;
    SeriesReader reader = {client, matchers, (gint64)range, profile, descriptions, regions, false};
    return read_profile(&reader, error) ? g_steal_pointer(&profile) : NULL;
}
