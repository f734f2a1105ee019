// A range's element, and what a lambda captures.
#include "expect.h"

#include <vector>

struct Job {
    int first, last;
};

int main()
{
    std::vector<Job> jobs(3);
    std::vector<int> tally(100);
    auto run = [&jobs, counts = std::vector<int>(50) ]() __attribute__((noinline))
    {
        int line = __LINE__ + 1;
        for (Job job : jobs) {
            mark_loop(line, line + 10);
            expect(&job.last, sizeof job.last, "job.last stack local");
            expect(jobs.data(), BLOCK, "jobs heap array");
            expect(counts.data(), BLOCK, "counts heap array");
            for (int step = 0; step < job.last + 1; step++) {
                expect(&step, sizeof step, "step stack local");
                stop();
            }
        }
    };
    expect(tally.data(), BLOCK, "tally heap array");
    run();
}
