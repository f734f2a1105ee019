/* Counts a recording's samples, and works out what each stands for. A clock's period is its time.
 * For a counter, the time between two samples on one processor gives the rate. */
#include "sampler/import/perf_survey.h"

#include "sampler/perf/perf_record.h"

enum { RATE_SAMPLE_LIMIT = 10000 };

/* From worst to best as a measure of time. */
typedef enum { MEASURE_OTHER, MEASURE_CYCLES, MEASURE_CLOCK } Measure;

typedef struct {
    uint64_t samples;
    double period_sum;
    GArray *rates;          /* of double, in seconds per unit */
    GHashTable *last_times; /* processor, or else thread -> the time of its last sample */
} EventTotals;

typedef struct {
    const PerfHeader *header;
    PerfSurvey *survey;
    GArray *all_totals; /* of Tally, by event */
    uint64_t lost_records, lost_samples;
} Pass;

static void totals_clear(void *data)
{
    EventTotals *totals = data;
    g_clear_pointer(&totals->rates, g_array_unref);
    g_clear_pointer(&totals->last_times, g_hash_table_unref);
}

static const RecordedEvent *event_at(const Pass *pass, guint index)
{
    return &g_array_index(pass->header->events, RecordedEvent, index);
}

static EventTotals *totals_at(const Pass *pass, guint index)
{
    g_array_set_size(pass->all_totals, pass->header->events->len);
    return &g_array_index(pass->all_totals, EventTotals, index);
}

static void totals_sample(EventTotals *totals, const Event *event)
{
    double period = (double)MAX(event->sample.period, 1);
    if (totals->samples++ == 0) {
        totals->rates = g_array_new(FALSE, FALSE, sizeof(double));
        totals->last_times = g_hash_table_new(NULL, NULL);
    }
    totals->period_sum += period;
    if (totals->rates->len == RATE_SAMPLE_LIMIT)
        return;
    void *place = GINT_TO_POINTER(event->cpu >= 0 ? event->cpu : event->tid);
    uint64_t last_ns = GPOINTER_TO_SIZE(g_hash_table_lookup(totals->last_times, place));
    g_hash_table_insert(totals->last_times, place, GSIZE_TO_POINTER(event->time_ns));
    if (last_ns > 0 && event->time_ns > last_ns)
        g_array_append_vals(totals->rates,
                            &(double){(double)(event->time_ns - last_ns) * 1e-9 / period}, 1);
}

static bool visit(void *context, const struct perf_event_header *record)
{
    Pass *pass = context;
    Event event;
    guint index = perf_header_event_of(pass->header, record);
    RecordStatus status = perf_record_decode(&event_at(pass, index)->attr, record, &event);
    if (status != RECORD_DECODED)
        return status == RECORD_IGNORED;
    if (event.kind == EVENT_SAMPLE) {
        totals_sample(totals_at(pass, index), &event);
        pass->survey->samples++;
        pass->survey->has_values |= event.sample.registers.known && !event.sample.is_precise;
    } else if (event.kind == EVENT_LOST) {
        *(record->type == PERF_RECORD_LOST ? &pass->lost_records : &pass->lost_samples) +=
            event.lost;
    }
    pass->survey->has_switches |= event.kind == EVENT_SWITCH;
    return true;
}

/* On hybrid processors the upper half of a hardware event's config names the kind of core. */
static bool is_hardware(const struct perf_event_attr *attr, uint32_t config)
{
    return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == config;
}

static const char *name_of(const RecordedEvent *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (is_hardware(attr, PERF_COUNT_HW_CPU_CYCLES))
        return "cycles";
    if (perf_record_counts_nanoseconds(attr))
        return attr->config == PERF_COUNT_SW_CPU_CLOCK ? "cpu-clock" : "task-clock";
    return event->name;
}

static Measure measure_of(const struct perf_event_attr *attr)
{
    if (perf_record_counts_nanoseconds(attr))
        return MEASURE_CLOCK;
    return is_hardware(attr, PERF_COUNT_HW_CPU_CYCLES) ||
                   is_hardware(attr, PERF_COUNT_HW_REF_CPU_CYCLES)
               ? MEASURE_CYCLES
               : MEASURE_OTHER;
}

static const RecordedEvent *choose_event(const Pass *pass, const char *wanted)
{
    const RecordedEvent *best = NULL;
    for (guint index = 0; index < pass->header->events->len; index++) {
        const RecordedEvent *event = event_at(pass, index);
        bool is_wanted =
            !wanted || g_str_equal(wanted, name_of(event)) || g_str_equal(wanted, event->name);
        if (is_wanted && totals_at(pass, index)->samples > 0 &&
            (!best || measure_of(&event->attr) > measure_of(&best->attr)))
            best = event;
    }
    return best;
}

/* The same event on the other kind of core, or in the other processor mode, adds to the chosen. */
static bool complements(const struct perf_event_attr *attr, const struct perf_event_attr *chosen)
{
    if (is_hardware(chosen, (uint32_t)chosen->config) && attr->config != chosen->config)
        return is_hardware(attr, (uint32_t)chosen->config);
    return attr->type == chosen->type && attr->config == chosen->config &&
           attr->exclude_user != chosen->exclude_user &&
           attr->exclude_kernel != chosen->exclude_kernel;
}

static int compare_rates(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static double seconds_per_unit(const struct perf_event_attr *attr, const EventTotals *totals)
{
    const double nanosecond = 1e-9;
    if (perf_record_counts_nanoseconds(attr))
        return nanosecond;
    /* Idle time lengthens some gaps and shortens none, so a low quantile beats the median. */
    g_array_sort(totals->rates, compare_rates);
    if (totals->rates->len > 0)
        return g_array_index(totals->rates, double, totals->rates->len / 4);
    if (attr->freq && attr->sample_freq > 0)
        return (double)totals->samples / (double)attr->sample_freq / totals->period_sum;
    return nanosecond;
}

static void weigh_events(const Pass *pass, const RecordedEvent *chosen)
{
    PerfSurvey *survey = pass->survey;
    survey->event = name_of(chosen);
    survey->measures_time = measure_of(&chosen->attr) != MEASURE_OTHER;
    survey->is_precise = chosen->attr.precise_ip > 0;
    g_array_set_size(survey->seconds_per_unit, pass->header->events->len);
    for (guint index = 0; index < pass->header->events->len; index++) {
        const RecordedEvent *event = event_at(pass, index);
        const EventTotals *totals = totals_at(pass, index);
        if (totals->samples > 0 && (event == chosen || complements(&event->attr, &chosen->attr))) {
            g_array_index(survey->seconds_per_unit, double, index) =
                seconds_per_unit(&event->attr, totals);
            survey->timed_samples += totals->samples;
        }
    }
    /* Where the kernel counts losses for it, perf repeats them at the end as lost samples. */
    survey->lost = chosen->attr.read_format & PERF_FORMAT_LOST
                       ? MAX(pass->lost_records, pass->lost_samples)
                       : pass->lost_records + pass->lost_samples;
}

static char *explain_no_event(const Pass *pass, const PerfFile *file, const char *wanted)
{
    if (pass->survey->samples == 0)
        return g_strdup(file->is_cut_short
                            ? "is truncated before its first sample; copy or record it again"
                            : "holds no samples; record a longer run with `perf record`");
    GString *text = g_string_new(NULL);
    g_string_printf(text, "has no samples of %s; choose from:", wanted);
    for (guint index = 0; index < pass->header->events->len; index++)
        if (totals_at(pass, index)->samples > 0)
            g_string_append_printf(text, " %s", name_of(event_at(pass, index)));
    return g_string_free(text, FALSE);
}

bool perf_survey_take(PerfFile *file, const char *wanted_event, PerfSurvey *survey, GError **error)
{
    *survey = (PerfSurvey){.seconds_per_unit = g_array_new(FALSE, TRUE, sizeof(double))};
    g_autoptr(GArray) all_totals = g_array_new(FALSE, TRUE, sizeof(EventTotals));
    g_array_set_clear_func(all_totals, totals_clear);
    Pass pass = {.header = &file->header, .survey = survey, .all_totals = all_totals};
    if (!perf_file_read(file, visit, &pass, error))
        return false;

    const char *architecture = file->header.architecture;
    const RecordedEvent *chosen = choose_event(&pass, wanted_event);
    g_autofree char *problem = NULL;
    if (architecture && !g_str_equal(architecture, "x86_64"))
        problem =
            g_strdup_printf("was recorded on %s, and only x86-64 can be analysed", architecture);
    else if (!chosen)
        problem = explain_no_event(&pass, file, wanted_event);
    else
        weigh_events(&pass, chosen);
    if (problem)
        g_set_error(error, PERF_FILE_ERROR, PERF_FILE_ERROR_UNSUITABLE, "%s %s", file->name,
                    problem);
    return !problem;
}

void perf_survey_clear(PerfSurvey *survey)
{
    g_clear_pointer(&survey->seconds_per_unit, g_array_unref);
}
