/* More blocks than any search may visit, beside a small structure. */
#include "expect.h"

#include <stdlib.h>

enum { NODES = 1 << 20 };

struct node {
    struct node *left, *right;
};

struct node *tree;
int **rows;

int main(void)
{
    struct node **nodes = malloc(NODES * sizeof *nodes);
    for (int index = 0; index < NODES; index++)
        nodes[index] = calloc(1, sizeof **nodes);
    for (int index = 1; index < NODES / 2; index++)
        *nodes[index] = (struct node){nodes[2 * index], nodes[2 * index + 1]};
    tree = nodes[1];
    rows = malloc(50 * sizeof *rows);
    for (int index = 0; index < 50; index++)
        rows[index] = malloc(100);
    mark_loop(0, 0);
    expect(rows[49], BLOCK, "rows heap array");
    expect(nodes[NODES - 1], BLOCK, "- heap");
    stop();
    return 0;
}
