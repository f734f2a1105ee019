/* Times cache-line hand-offs and memory streams on pinned threads.
 *
 * Other work can only slow a trial down, so each figure is the best of many short trials, and
 * every wait ends at a deadline. */
#include "planner/model/machine_probe.h"

#include <emmintrin.h>
#include <glib.h>
#include <math.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    CACHE_LINE = 64,
    MOST_THREADS = 32,
    ROUND_TRIPS_PER_TRIAL = 50,
    STREAM_BYTES = 16 << 20, /* for all threads together */
    STREAM_ROUNDS = 8,
};
static const double HAND_OFF_SECONDS = 0.006, LONGEST_WAIT_SECONDS = 0.025;
/* No further trial starts after this long, since the user is waiting for the profile. */
static const double BUDGET_SECONDS = 0.06;
/* An OpenMP loop passes work descriptors and two barriers between threads. */
static const double ROUND_TRIPS_PER_FORK_JOIN = 3, RUNTIME_SECONDS = 2.5e-7;
/* Longer than any two cores need, so the threads were not running together. */
static const double SLOWEST_ROUND_TRIP = 2e-6;

typedef struct {
    alignas(CACHE_LINE) atomic_uint ball;
    alignas(CACHE_LINE) atomic_int arrivals;
    int thread_count;
    double deadline;
} Meeting;

typedef struct {
    Meeting *meeting;
    int index, cpu;
    char *memory;
    size_t bytes;
    double round_trip; /* the best seen */
    int rounds;
    double starts[STREAM_ROUNDS], ends[STREAM_ROUNDS];
} Worker;

typedef struct {
    Worker workers[MOST_THREADS];
    int count;
} Team;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int machine_allowed_cores(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? (int)g_get_num_processors()
                                                          : CPU_COUNT(&allowed);
}

/* Waits for the other threads to reach the same round; false where they don't in time. */
static bool meet(Meeting *meeting, int round)
{
    atomic_fetch_add(&meeting->arrivals, 1);
    while (atomic_load(&meeting->arrivals) < (round + 1) * meeting->thread_count)
        if (now() > meeting->deadline)
            return false;
    return true;
}

static void pin(const Worker *worker)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(worker->cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
}

static bool return_ball(const Worker *worker, double end)
{
    enum { SPINS_PER_CLOCK_READ = 4096 };
    atomic_uint *ball = &worker->meeting->ball;
    for (unsigned spins = 1; atomic_load(ball) % 2 != (unsigned)worker->index; spins++)
        if (spins % SPINS_PER_CLOCK_READ == 0 && now() > end)
            return false;
    atomic_fetch_add(ball, 1);
    return true;
}

static gpointer play_hand_offs(gpointer data)
{
    Worker *worker = data;
    pin(worker);
    if (!meet(worker->meeting, 0))
        return NULL;
    double end = now() + HAND_OFF_SECONDS;
    while (now() < end) {
        double start = now();
        for (int i = 0; i < ROUND_TRIPS_PER_TRIAL; i++)
            if (!return_ball(worker, end))
                return NULL;
        worker->round_trip = fmin(worker->round_trip, (now() - start) / ROUND_TRIPS_PER_TRIAL);
    }
    return NULL;
}

/* A buffer larger than any cache would cost too much time and memory, so a small one is flushed. */
static void evict(const Worker *worker)
{
    for (size_t i = 0; i < worker->bytes; i += CACHE_LINE)
        _mm_clflush(worker->memory + i);
    _mm_mfence();
}

static gpointer stream_memory(gpointer data)
{
    Worker *worker = data;
    pin(worker);
    memset(worker->memory, 1, worker->bytes);
    do {
        evict(worker);
        if (!meet(worker->meeting, worker->rounds))
            break;
        worker->starts[worker->rounds] = now();
        for (size_t i = 0; i < worker->bytes; i += CACHE_LINE)
            (void)((volatile char *)worker->memory)[i];
        worker->ends[worker->rounds++] = now();
    } while (worker->rounds < STREAM_ROUNDS && now() < worker->meeting->deadline);
    return NULL;
}

/* Runs `work` on a thread for each of the first allowed cores. */
static void run_team(Team *team, GThreadFunc work, char *memory)
{
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    Meeting meeting = {.thread_count = team->count, .deadline = now() + LONGEST_WAIT_SECONDS};
    size_t share = (size_t)(STREAM_BYTES / CACHE_LINE / team->count) * CACHE_LINE;
    GThread *threads[MOST_THREADS];
    for (int i = 0, cpu = 0; i < team->count; i++, cpu++) {
        while (cpu < CPU_SETSIZE - 1 && !CPU_ISSET(cpu, &allowed))
            cpu++;
        team->workers[i] = (Worker){.meeting = &meeting,
                                    .index = i,
                                    .cpu = cpu,
                                    .memory = memory + (size_t)i * share,
                                    .bytes = share,
                                    .round_trip = INFINITY};
        threads[i] = g_thread_try_new("machine", work, &team->workers[i], NULL);
    }
    for (int i = 0; i < team->count; i++)
        if (threads[i])
            g_thread_join(threads[i]);
}

static bool measure_hand_offs(MachineModel *machine, char *memory)
{
    Team team = {.count = 2};
    run_team(&team, play_hand_offs, memory);
    double round_trip = team.workers[0].round_trip;
    if (round_trip > SLOWEST_ROUND_TRIP)
        return false;
    machine->fork_join_seconds = RUNTIME_SECONDS + ROUND_TRIPS_PER_FORK_JOIN * round_trip;
    machine->reduction_seconds = round_trip / 2;
    return true;
}

/* The bytes a second of one round; 0 unless all the threads streamed at the same time. */
static double round_bandwidth(const Team *team, int round)
{
    double first_start = INFINITY, last_start = 0, first_end = INFINITY, last_end = 0;
    for (int i = 0; i < team->count; i++) {
        const Worker *worker = &team->workers[i];
        if (round >= worker->rounds)
            return 0;
        first_start = fmin(first_start, worker->starts[round]);
        last_start = fmax(last_start, worker->starts[round]);
        first_end = fmin(first_end, worker->ends[round]);
        last_end = fmax(last_end, worker->ends[round]);
    }
    double seconds = last_end - first_start;
    return first_end - last_start > seconds / 4 ? STREAM_BYTES / seconds : 0;
}

static bool measure_bandwidth(int thread_count, char *memory, double *bandwidth)
{
    Team team = {.count = MIN(thread_count, MOST_THREADS)};
    run_team(&team, stream_memory, memory);
    double best = 0;
    for (int round = 0; round < STREAM_ROUNDS; round++)
        best = fmax(best, round_bandwidth(&team, round));
    if (best > 0)
        *bandwidth = best;
    return best > 0;
}

static void read_cache_sizes(MachineModel *machine)
{
    long private_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE),
         shared_bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
    /* The C library reports a whole package's level 3, of which a core reaches only its own part.
     */
    g_autofree char *size = NULL;
    if (g_file_get_contents("/sys/devices/system/cpu/cpu0/cache/index3/size", &size, NULL, NULL))
        shared_bytes = (long)g_ascii_strtoll(size, NULL, 10) << 10;
    if (private_bytes > 0)
        machine->private_cache_bytes = (double)private_bytes;
    if (shared_bytes > 0)
        machine->shared_cache_bytes = (double)shared_bytes;
}

bool machine_measure(MachineModel *machine)
{
    char *memory =
        mmap(NULL, STREAM_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, STREAM_BYTES, MADV_HUGEPAGE);
    machine->name = g_intern_string(g_get_host_name());
    machine->cores = machine_allowed_cores();
    read_cache_sizes(machine);
    double give_up = now() + BUDGET_SECONDS;
    bool is_settled = measure_bandwidth(1, memory, &machine->core_bandwidth);
    machine->total_bandwidth = machine->core_bandwidth * sqrt(machine->cores);
    if (machine->cores > 1) {
        is_settled &= now() < give_up && measure_hand_offs(machine, memory);
        is_settled &=
            now() < give_up && measure_bandwidth(machine->cores, memory, &machine->total_bandwidth);
    }
    machine->total_bandwidth = fmax(machine->total_bandwidth, machine->core_bandwidth);
    munmap(memory, STREAM_BYTES);
    return is_settled;
}
