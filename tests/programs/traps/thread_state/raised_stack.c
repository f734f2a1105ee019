// Raises its stack limit for a deep recursion. Other threads keep the old size, and overflow it.
#include <stdio.h>
#include <sys/resource.h>
enum { NODES = 400000, QUERIES = 160 };
static int parent[NODES];
static unsigned answer[QUERIES];
static unsigned path_hash(int node, unsigned salt)
{
    volatile unsigned label[8] = {node * salt};
    if (node == 0)
        return salt;
    unsigned above = path_hash(parent[node], salt);
    return (above ^ above >> 7) * 31 + label[0];
}
int main(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    limit.rlim_cur = 100 << 20;
    setrlimit(RLIMIT_STACK, &limit);
    for (int v = 1; v < NODES; v++)
        parent[v] = v - 1;
    for (int q = 0; q < QUERIES; q++)
        answer[q] = path_hash(NODES - 1 - q, q + 1);
    printf("%u %u\n", answer[3], answer[QUERIES - 1]);
}
