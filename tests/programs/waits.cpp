// Threads that wait for each other in the ways that C++ programs do.
//
//   waits WAY ROUNDS GRAIN
#include "time_scale.h"

#include <atomic>
#include <barrier>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <semaphore.h>
#include <shared_mutex>
#include <string>
#include <thread>

static int rounds;
static long grain;

__attribute__((noinline)) static void work(long units)
{
    unsigned long state = 1;
    for (long i = 0; i < units * grain; i++) {
        state = state * state + 3;
        asm volatile("" : "+r"(state));
    }
}

template <typename Round> static void on_two_threads(Round one_round)
{
    auto run = [&](int thread) {
        for (int round = 0; round < rounds; round++)
            one_round(thread, round);
    };
    std::jthread other(run, 1);
    run(0);
}

// The threads take turns at being the slow one, so only the barrier makes them lose a third.
template <typename Meet> static void take_turns(Meet meet)
{
    on_two_threads([&](int thread, int round) {
        work(thread == round % 2 ? 3 : 1);
        meet(round);
    });
}

static void standard_barrier()
{
    std::barrier barrier(2);
    take_turns([&](int) { barrier.arrive_and_wait(); });
}

static void condition_barrier()
{
    std::mutex mutex;
    std::condition_variable condition;
    int arrivals = 0;
    take_turns([&](int round) {
        std::unique_lock lock(mutex);
        if (++arrivals % 2 == 0)
            condition.notify_all();
        condition.wait(lock, [&] { return arrivals >= 2 * (round + 1); });
    });
}

static void spin_barrier()
{
    std::atomic<int> arrivals{0};
    take_turns([&](int round) {
        for (arrivals++; arrivals < 2 * (round + 1);) {
        }
    });
}

// The main thread has a serial phase, and then sets two workers going.
static void pool()
{
    std::mutex mutex;
    std::condition_variable started, finished;
    int generation = 0, done = 0;
    auto worker = [&] {
        for (int round = 0; round < rounds; round++) {
            std::unique_lock lock(mutex);
            started.wait(lock, [&] { return generation > round; });
            lock.unlock();
            work(1);
            lock.lock();
            if (++done % 2 == 0)
                finished.notify_one();
        }
    };
    std::jthread first(worker), second(worker);
    for (int round = 0; round < rounds; round++) {
        work(2);
        std::unique_lock lock(mutex);
        generation++;
        started.notify_all();
        finished.wait(lock, [&] { return done == 2 * generation; });
    }
}

static void futures()
{
    for (int round = 0; round < rounds; round++) {
        auto result = std::async(std::launch::async, work, 3);
        work(1);
        result.get();
    }
}

static void pipeline()
{
    sem_t items, spaces;
    sem_init(&items, 0, 0);
    sem_init(&spaces, 0, 4);
    on_two_threads([&](int thread, int) {
        sem_wait(thread == 0 ? &spaces : &items);
        work(thread == 0 ? 3 : 1);
        sem_post(thread == 0 ? &items : &spaces);
    });
}

template <typename Guard> static void guarded()
{
    std::shared_mutex mutex;
    on_two_threads([&](int, int) {
        Guard guard(mutex);
        work(2);
    });
}

static void semaphore_lock()
{
    sem_t lock;
    sem_init(&lock, 0, 1);
    on_two_threads([&](int, int) {
        work(3);
        sem_wait(&lock);
        work(1);
        sem_post(&lock);
    });
}

int main(int, char **argv)
{
    rounds = std::stoi(argv[2]) * time_scale();
    grain = std::stol(argv[3]);
    const std::map<std::string, void (*)()> ways = {
        {"barrier", standard_barrier},
        {"condition", condition_barrier},
        {"spin", spin_barrier},
        {"pool", pool},
        {"futures", futures},
        {"pipeline", pipeline},
        {"readers", guarded<std::shared_lock<std::shared_mutex>>},
        {"writers", guarded<std::unique_lock<std::shared_mutex>>},
        {"semaphore", semaphore_lock},
    };
    ways.at(argv[1])();
}
