// The standard containers, classes and references.
#include "expect.h"

#include <array>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#define WHOLE(object) &(object), sizeof(object)

struct Counted {
    virtual ~Counted() = default;
    long uses = 0;
};

struct Table {
    int width = 0;
    std::vector<double> cells = std::vector<double>(50);
};

namespace cache
{
std::unordered_map<int, std::vector<int>> known_times;
}
static std::array<int, 8> histogram;
volatile int rounds = 3;

struct Encoder : Counted {
    char *buff = new char[200];
    std::map<int, int> codes{{1, 2}, {3, 4}, {5, 6}};
    std::unique_ptr<Table> table = std::make_unique<Table>();
    std::shared_ptr<Table> shared = std::make_shared<Table>();

    __attribute__((noinline)) void run(std::vector<std::vector<int>> &grid, Table &given)
    {
        std::vector<float> palette(48);
        std::string title(100, 'x');
        std::list<int> recent{1, 2, 3};
        std::deque<int> waiting(1000);
        expect(&waiting, ANY_EXTENT, ""); // or gcc 14 gives it no location
        int line = __LINE__ + 1;
        for (int round = 0; round < rounds; round++) {
            const std::vector<int> &minutes = cache::known_times[7];
            std::vector<int> order(20);
            mark_loop(line, line + 26);
            expect(palette.data(), BLOCK, "palette heap array");
            expect(WHOLE(palette), "palette stack");
            expect(WHOLE(order), "order stack local");
            expect(order.data(), BLOCK, "order heap array");
            expect(WHOLE(title), "title stack");
            expect(&title[50], ANY_EXTENT, "title heap.*");
            expect(&*++recent.begin(), ANY_EXTENT, "recent heap");
            expect(&waiting[500], ANY_EXTENT, "waiting heap array");
            // gcc loses track of these two parameters, which leaves the caller's names.
            expect(grid[3].data(), BLOCK, "(grid|rows) heap array");
            expect(given.cells.data(), BLOCK, "(given|on_stack).cells heap array");
            expect(&minutes, ANY_EXTENT, "known_times heap");
            expect(minutes.data(), BLOCK, "known_times heap.*");
            expect(buff, BLOCK, "buff heap array");
            expect(WHOLE(uses), "uses heap");
            expect(&codes[5], ANY_EXTENT, "codes heap");
            expect(WHOLE(table->width), "table->width heap");
            expect(table->cells.data(), BLOCK, "table->cells heap array");
            expect(shared->cells.data(), BLOCK, "shared->cells heap array");
            stop();
            uses += minutes[0] + given.width;
        }
    }
};

int main()
{
    for (int origin = 0; origin < 300; origin++)
        cache::known_times[origin].resize(100);
    std::vector<std::vector<int>> rows(10, std::vector<int>(30));
    Table on_stack;
    expect(WHOLE(cache::known_times), "known_times global");
    expect(WHOLE(histogram), "histogram global array");
    expect(WHOLE(on_stack.width), "on_stack.width stack");
    std::make_unique<Encoder>()->run(rows, on_stack);
}
