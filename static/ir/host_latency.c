/* Corrects the latency table by timing dependent chains, and keeps the result on disk. */
#include "static/ir/host_latency.h"
#include "static/ir/latency_probe.h"

#include <glib.h>
#include <math.h>
#include <string.h>
#include <time.h>

/* A trial lasts microseconds, so that most escape interruption even on a busy machine. */
enum { ROUNDS_PER_TRIAL = 256, TRIALS = 24 };
static const double MOST_CYCLES = 200;
static const char CACHE_GROUP[] = "latency";

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double seconds_to_run(const LatencyChain *chain, long rounds)
{
    double start = seconds_now();
    chain->run(rounds);
    return seconds_now() - start;
}

static bool is_plausible(const Latencies *latencies)
{
    for (int kind = 0; kind < LATENCY_CLASS_COUNT; kind++)
        if (!(latencies->cycles[kind] >= 0 && latencies->cycles[kind] <= MOST_CYCLES))
            return false;
    return latencies->cycles[LATENCY_INTEGER] == 1 && latencies->cycles_per_second > 1e8 &&
           latencies->cycles_per_second < 2e10;
}

/* The chains take turns, so that a change of clock rate reaches them all. */
static Latencies calibrate(Latencies latencies)
{
    int count = 0;
    const LatencyChain *chains = latency_chains(&count);
    double overhead = INFINITY;
    double least[LATENCY_CLASS_COUNT] = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        overhead = fmin(overhead, seconds_to_run(&chains[0], 1));
        for (int index = 0; index < count; index++) {
            double seconds = seconds_to_run(&chains[index], ROUNDS_PER_TRIAL);
            least[index] = trial ? fmin(least[index], seconds) : seconds;
        }
    }
    double one_cycle_each = least[0] - overhead;
    latencies.cycles_per_second = (ROUNDS_PER_TRIAL - 1) * LATENCY_LINKS_PER_ROUND / one_cycle_each;
    for (int index = 0; index < count; index++) {
        const LatencyChain *chain = &chains[index];
        double link = round((least[index] - overhead) / one_cycle_each);
        latencies.cycles[chain->measures] =
            fmax(link - latencies.cycles[chain->beside], 0) / chain->count;
    }
    return latencies;
}

static bool read_cache(const char *path, Latencies *latencies)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, NULL))
        return false;
    gsize count = 0;
    g_autofree double *cycles =
        g_key_file_get_double_list(file, CACHE_GROUP, "cycles", &count, NULL);
    if (!cycles || count != LATENCY_CLASS_COUNT)
        return false;
    memcpy(latencies->cycles, cycles, sizeof latencies->cycles);
    latencies->cycles_per_second = g_key_file_get_double(file, CACHE_GROUP, "hertz", NULL);
    return is_plausible(latencies);
}

/* A cache that cannot be written costs only another calibration. */
static void write_cache(const char *path, Latencies *latencies)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_set_double_list(file, CACHE_GROUP, "cycles", latencies->cycles, LATENCY_CLASS_COUNT);
    g_key_file_set_double(file, CACHE_GROUP, "hertz", latencies->cycles_per_second);
    if (g_mkdir_with_parents(directory, 0700) == 0)
        g_key_file_save_to_file(file, path, NULL);
}

static void *load_latencies(void *result)
{
    Latencies *latencies = result;
    /* A home directory may be shared by many hosts. */
    g_autofree char *processor = latency_processor_name();
    g_autofree char *name = g_strdup_printf("latency-%s-%s.ini", g_get_host_name(), processor);
    g_autofree char *path = g_build_filename(g_get_user_cache_dir(), "kremperf", name, NULL);
    if (read_cache(path, latencies))
        return latencies;
    *latencies = calibrate(latency_table());
    if (is_plausible(latencies))
        write_cache(path, latencies);
    else
        *latencies = latency_table();
    return latencies;
}

const Latencies *latencies_of_host(void)
{
    static GOnce once = G_ONCE_INIT;
    static Latencies latencies;
    return g_once(&once, load_latencies, &latencies);
}
