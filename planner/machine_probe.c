/* Times cache-line hand-offs and memory streams on pinned threads.
 *
 * Other work can only slow a trial down, so each figure is the best of many short trials, and
 * every wait ends at a deadline. */
#include "planner/machine_probe.h"

#include <glib.h>
#include <math.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    CACHE_LINE = 64,
    MOST_THREADS = 32,
    ROUND_TRIPS_PER_TRIAL = 50,
    STREAM_BYTES = 48 << 20, /* for all threads; the recorder's memory is limited too */
    TRIAL_BYTES = 1 << 20,
};
static const double HAND_OFF_SECONDS = 0.006, STREAM_SECONDS = 0.015, SET_UP_SECONDS = 0.03;
/* An OpenMP loop passes work descriptors and two barriers between threads. */
static const double ROUND_TRIPS_PER_FORK_JOIN = 3, RUNTIME_SECONDS = 2.5e-7;
/* Longer than any two cores need, so the threads were not running together. */
static const double SLOWEST_ROUND_TRIP = 2e-6;

typedef struct {
    alignas(CACHE_LINE) atomic_uint ball;
    alignas(CACHE_LINE) atomic_int ready;
    atomic_uint trials_done;
    int thread_count;
    double deadline;
} Meeting;

typedef struct {
    Meeting *meeting;
    int index, cpu;
    char *memory;
    size_t bytes;
    double round_trip; /* the best seen, by thread 0 */
    double own_bandwidth, joint_bandwidth;
} Worker;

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

/* Waits for the other threads. Returns when the trials must end. */
static double meet(const Worker *worker, double seconds)
{
    Meeting *meeting = worker->meeting;
    atomic_fetch_add(&meeting->ready, 1);
    while (atomic_load(&meeting->ready) < meeting->thread_count && now() < meeting->deadline)
        continue;
    return now() + seconds;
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
    double end = meet(worker, HAND_OFF_SECONDS);
    for (double start = now(); start < end; start = now()) {
        for (int i = 0; i < ROUND_TRIPS_PER_TRIAL; i++)
            if (!return_ball(worker, end))
                return NULL;
        worker->round_trip = fmin(worker->round_trip, (now() - start) / ROUND_TRIPS_PER_TRIAL);
    }
    return NULL;
}

/* Times one pass over the memory, for this thread and for all threads together. */
static void stream_once(Worker *worker)
{
    atomic_uint *trials_done = &worker->meeting->trials_done;
    double pass_start = now();
    unsigned done_before = atomic_load(trials_done);
    for (size_t offset = 0; offset + TRIAL_BYTES <= worker->bytes; offset += TRIAL_BYTES) {
        for (size_t i = offset; i < offset + TRIAL_BYTES; i += CACHE_LINE)
            ((volatile char *)worker->memory)[i]++;
        atomic_fetch_add(trials_done, 1);
    }
    double seconds = now() - pass_start;
    double all_bytes = (double)(atomic_load(trials_done) - done_before) * TRIAL_BYTES;
    worker->own_bandwidth = fmax(worker->own_bandwidth, (double)worker->bytes / seconds);
    worker->joint_bandwidth = fmax(worker->joint_bandwidth, all_bytes / seconds);
}

static gpointer stream_memory(gpointer data)
{
    Worker *worker = data;
    pin(worker);
    long page_bytes = sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < worker->bytes; i += (size_t)page_bytes)
        ((volatile char *)worker->memory)[i] = 1;
    double end =
        meet(worker, worker->meeting->thread_count > 1 ? STREAM_SECONDS : STREAM_SECONDS / 3);
    do
        stream_once(worker);
    while (now() < end);
    return NULL;
}

/* Runs `work` on threads spread over the allowed cores, and gives the best that any of them saw. */
static Worker run_team(GThreadFunc work, int thread_count, char *memory)
{
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    Meeting meeting = {.thread_count = thread_count, .deadline = now() + SET_UP_SECONDS};
    size_t share = (size_t)(STREAM_BYTES / TRIAL_BYTES / thread_count) * TRIAL_BYTES;
    Worker workers[MOST_THREADS], best = {.round_trip = INFINITY};
    GThread *threads[MOST_THREADS];
    for (int i = 0, cpu = 0; i < thread_count; i++, cpu++) {
        while (cpu < CPU_SETSIZE - 1 && !CPU_ISSET(cpu, &allowed))
            cpu++;
        workers[i] = (Worker){&meeting, i, cpu, memory + (size_t)i * share, share, INFINITY, 0, 0};
        threads[i] = g_thread_try_new("machine", work, &workers[i], NULL);
    }
    for (int i = 0; i < thread_count; i++) {
        if (threads[i])
            g_thread_join(threads[i]);
        best.round_trip = fmin(best.round_trip, workers[i].round_trip);
        best.own_bandwidth = fmax(best.own_bandwidth, workers[i].own_bandwidth);
        best.joint_bandwidth = fmax(best.joint_bandwidth, workers[i].joint_bandwidth);
    }
    return best;
}

static bool measure_hand_offs(MachineModel *machine, char *memory)
{
    double round_trip = run_team(play_hand_offs, 2, memory).round_trip;
    if (round_trip > SLOWEST_ROUND_TRIP)
        return false;
    machine->fork_join_seconds = RUNTIME_SECONDS + ROUND_TRIPS_PER_FORK_JOIN * round_trip;
    machine->reduction_seconds = round_trip / 2;
    return true;
}

static bool measure_joint_bandwidth(MachineModel *machine, char *memory)
{
    /* No machine's cores together stream slower than this, unless something else is running. */
    static const double LEAST_GAIN = 1.15;
    double joint =
        run_team(stream_memory, MIN(machine->cores, MOST_THREADS), memory).joint_bandwidth;
    if (joint < LEAST_GAIN * machine->core_bandwidth)
        return false;
    machine->total_bandwidth = fmin(joint, machine->cores * machine->core_bandwidth);
    return true;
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
    machine->core_bandwidth = fmax(run_team(stream_memory, 1, memory).own_bandwidth, 1e9);
    machine->total_bandwidth = machine->core_bandwidth * sqrt(machine->cores);
    bool is_settled = machine->cores == 1 || (measure_hand_offs(machine, memory) &&
                                              measure_joint_bandwidth(machine, memory));
    munmap(memory, STREAM_BYTES);
    return is_settled;
}
