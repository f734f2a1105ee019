/* A perf.data file, through the survey and the replay. */
#include "sampler/import/perf_replay.h"

static uint64_t sum_bytes(const void *bytes, size_t size)
{
    uint64_t sum = 0;
    for (size_t index = 0; index < size; index++)
        sum += ((const uint8_t *)bytes)[index];
    return sum;
}

typedef struct {
    uint64_t samples;
    volatile uint64_t checksum;
} Totals;

/* Reads all that an event points to, so that the sanitizer sees a pointer out of bounds. */
static void consume(void *context, const Event *event)
{
    Totals *totals = context;
    const SampleEvent *sample = &event->sample;
    if (event->kind == EVENT_SAMPLE) {
        g_assert(sample->seconds >= 0);
        totals->samples++;
        totals->checksum += sum_bytes(sample->stack, sample->stack_size) +
                            sum_bytes(sample->callers, sample->caller_count * sizeof(uint64_t)) +
                            sum_bytes(sample->branches, sample->branch_count * sizeof(Branch));
    } else if (event->kind == EVENT_MAPPING) {
        g_assert(event->mapping.build_id_size <= BUILD_ID_LIMIT);
        totals->checksum += strlen(event->mapping.path);
    } else if (event->kind == EVENT_NAME) {
        totals->checksum += strlen(event->name.name);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    g_autoptr(PerfFile) file =
        perf_file_open_stream(fmemopen((void *)data, size, "r"), "fuzz", NULL);
    g_auto(PerfSurvey) survey = {0};
    Totals totals = {0};
    if (file && perf_survey_take(file, NULL, &survey, NULL) &&
        perf_replay(file, &survey, (EventSink){consume, &totals}, NULL))
        g_assert(totals.samples == survey.samples);
    return 0;
}
