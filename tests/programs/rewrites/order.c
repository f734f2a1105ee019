/* Output, lists and best values. tests/planner/test_rewrite.c explains the comments. */
#include "work.h"

#include <stdio.h>
#include <stdlib.h>

struct node {
    struct node *next;
    unsigned key, value;
};

struct list {
    unsigned *items;
    int count, room;
};

static void append(struct list *list, unsigned item)
{
    if (list->count == list->room)
        list->items = realloc(list->items, sizeof item * (list->room = 2 * list->room + 4));
    list->items[list->count++] = item;
}

static void report(int index, unsigned value)
{
    if (value % 50 == 0)
        printf("%d gives %u\n", index, value);
}

static void prints(int n)
{
    // state=printf@work(i)); edits: `ordered`
    for (int i = 0; i < n; i++)
        printf("%d %u\n", i, work(i));
    // state=printf@gives edits: `ordered`
    for (int i = 0; i < n; i++) {
        unsigned value = work(i + 1);
        report(i, value);
    }
}

static void collects(int n)
{
    struct list kept = {0};
    unsigned long check = 0;
    // flow=kept@count++] edits: `ordered`
    for (int i = 0; i < n; i++) {
        unsigned value = work(i);
        if (value % 3 == 0) {
            append(&kept, value);
            append(&kept, i);
        }
    }
    // flow=check edits: `ordered`
    for (int i = 0; i < kept.count; i++)
        check = check * 31 + work(kept.items[i]);
    printf("%lu\n", check);
    free(kept.items);
}

static void finds_the_best(int n)
{
    unsigned best = 0, twin = 0, last_best = 0;
    int first = -1, last = -1;
    // flow=best edits: break a tie
    for (int i = 0; i < n; i++) {
        unsigned value = work(i);
        unsigned score = value % 7;
        if (score > best) {
            best = score;
            first = i;
            twin = value;
        }
    }
    // flow=last_best edits: `ordered`
    for (int i = 0; i < n; i++) {
        unsigned score = work(i) % 7;
        if (score >= last_best)
            last_best = score, last = i;
    }
    printf("%u %d %u %d\n", best, first, twin, last);
}

static void walks(struct node *head)
{
    unsigned long sum = 0;
    // flow=node exit edits: Count the items
    for (struct node *node = head; node; node = node->next)
        node->value = work(node->key);
    struct node *at = head;
    // flow=at exit edits: Count the items
    while (at) {
        sum += work(at->value);
        at = at->next;
    }
    int rank;
    // flow=at flow=rank exit edits: Count the items
    for (at = head, rank = 0; at != NULL; at = at->next, rank++) {
        at->key = work(at->value) + rank;
    }
    // flow=node exit stays
    for (struct node *node = head; node; node = node->next) {
        if (work(node->key) % 5 == 0 && node->next)
            node->next = node->next->next;
    }
    // flow=at exit stays
    for (at = head; at->next; at = at->next)
        at->value = work(at->key);
    printf("%lu %u %u\n", sum, at->key, head->value);
}

static void has_two_names(int n)
{
    unsigned latest, *alias = &latest, sum = 0;
    // stays
    for (int i = 0; i < n; i++) {
        latest = i;
        sum += work(*alias);
    }
    // stays
    for (int i = 0; i < n; i++) {
        *alias = i;
        sum += work(latest);
    }
    printf("%u\n", sum);
}

static void grows_its_bound(int n)
{
    struct list queue = {0};
    append(&queue, 1);
    // flow=queue@count++] stays
    for (int i = 0; i < queue.count; i++) {
        unsigned value = work(queue.items[i]);
        if (queue.count < n)
            append(&queue, value);
    }
    printf("%u\n", queue.items[n - 1]);
    free(queue.items);
}

int main(void)
{
    int n = item_total;
    struct node *nodes = calloc(n, sizeof *nodes);
    for (int i = 0; i < n; i++)
        nodes[i] = (struct node){i + 1 < n ? nodes + i + 1 : NULL, i, 0};
    prints(n);
    collects(n);
    finds_the_best(n);
    walks(nodes);
    has_two_names(n);
    grows_its_bound(n);
    free(nodes);
}
