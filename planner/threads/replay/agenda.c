/* A binary heap. */
#include "planner/threads/replay/agenda.h"

#include <math.h>

void agenda_add(GArray *agenda, Appointment appointment)
{
    guint slot = agenda->len;
    g_array_append_val(agenda, appointment);
    Appointment *heap = (Appointment *)agenda->data;
    for (; slot > 0 && heap[(slot - 1) / 2].due > appointment.due; slot = (slot - 1) / 2)
        heap[slot] = heap[(slot - 1) / 2];
    heap[slot] = appointment;
}

Appointment agenda_take(GArray *agenda)
{
    Appointment *heap = (Appointment *)agenda->data;
    guint count = agenda->len - 1, slot = 0;
    Appointment first = heap[0], moved = heap[count];
    for (guint child = 1; child < count; slot = child, child = 2 * slot + 1) {
        if (child + 1 < count && heap[child + 1].due < heap[child].due)
            child++;
        if (heap[child].due >= moved.due)
            break;
        heap[slot] = heap[child];
    }
    heap[slot] = moved;
    g_array_set_size(agenda, count);
    return first;
}

double agenda_next_due(const GArray *agenda)
{
    return agenda->len ? g_array_index(agenda, Appointment, 0).due : INFINITY;
}
