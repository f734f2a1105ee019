/* Writes the agent's own series. */
#include "agent/metrics/health.h"

#include "agent/metrics/exposition.h"

static void append_outcomes(const Health *health, GString *text)
{
    static const char name[] = "kremperf_agent_bpf_samples_total";
    static const char *const labels[FILTER_OUTCOMES] = {
        [FILTER_COUNTED] = ",outcome=\"counted\"",
        [FILTER_PASSED_FOR_VALUES] = ",outcome=\"passed_for_values\"",
        [FILTER_PASSED_UNLEARNED] = ",outcome=\"passed_unlearned\"",
        [FILTER_PASSED_FULL] = ",outcome=\"passed_full\"",
    };
    exposition_append_header(text, name, "Samples counted in the kernel, or passed to user space.");
    for (FilterOutcome outcome = 0; health->uses_bpf && outcome < FILTER_OUTCOMES; outcome++)
        exposition_append_sample(text, name, labels[outcome], (double)health->outcomes[outcome]);
}

void health_append(const Health *health, GString *text)
{
    const JournalCounts *journal = &health->journal;
    const struct {
        const char *name, *help;
        double value;
    } series[] = {
        {"sampling", "1 while an analysis process is running.", health->is_sampling},
        {"frequency_hertz", "Samples a second of each running thread.", health->frequency},
        {"processes", "Processes that are being followed.", health->processes},
        {"cpu_budget_ratio", "The share of one core that the agent may use.", health->budget},
        {"cpu_seconds_total", "Processor time, with the analysis.", health->processor_seconds},
        {"memory_bytes", "Private memory, with the analysis.", (double)health->memory_bytes},
        {"lost_samples_total", "Samples and other records that were lost.", (double)health->lost},
        {"analysis_failures_total", "Analysis processes that died or hung.",
         (double)health->restarts},
        {"refused_files_total", "Files that are no longer read.", (double)health->refused_files},
        {"last_window_timestamp_seconds", "When the last window ended.", health->last_window_time},
        {"windows_total", "Windows written to the store.", (double)journal->written},
        {"waiting_windows", "Windows held until the store can be written.",
         (double)journal->waiting},
        {"dropped_windows_total", "Windows that waited in vain.", (double)journal->dropped},
        {"store_failures_total", "Failed writes to the store.", (double)journal->failures},
        {"store_bytes", "The size of the store's contents.", (double)journal->bytes},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(series); i++) {
        g_autofree char *name = g_strconcat("kremperf_agent_", series[i].name, NULL);
        exposition_append_header(text, name, series[i].help);
        exposition_append_sample(text, name, "", series[i].value);
    }
    append_outcomes(health, text);
}
