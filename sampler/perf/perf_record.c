/* Decodes perf records. The layouts are those of linux/perf_event.h. */
#include "sampler/perf/perf_record.h"

#include "binary/cursor.h"
#include "sampler/perf/x86/registers.h"

#include <glib.h>
#include <string.h>
#include <sys/sysmacros.h>

/* Every field of a record lies on a word boundary, so arrays can be used where they lie. */
enum { WORD = sizeof(uint64_t) };

static Cursor record_body(const struct perf_event_header *record)
{
    Cursor cursor = cursor_over(record, record->size);
    cursor_take(&cursor, sizeof *record);
    return cursor;
}

/* NULL where there are not so many. */
static const uint64_t *take_words(Cursor *cursor, uint64_t count)
{
    const void *words = cursor->next;
    cursor_take(cursor, MIN(count, UINT16_MAX) * WORD);
    return cursor->failed ? NULL : words;
}

static uint64_t take_word(Cursor *cursor)
{
    return cursor_unsigned(cursor, WORD);
}

static uint64_t take_word_if(Cursor *cursor, uint64_t present)
{
    return present ? take_word(cursor) : 0;
}

static void take_pair(Cursor *cursor, pid_t *first, pid_t *second)
{
    uint64_t word = take_word(cursor);
    *first = (pid_t)(uint32_t)word;
    *second = (pid_t)(word >> 32);
}

static void decode_counters(Cursor *cursor, uint64_t format, SampleEvent *sample)
{
    bool is_group = format & PERF_FORMAT_GROUP;
    uint64_t first = take_word(cursor);
    sample->enabled_ns = take_word_if(cursor, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    sample->running_ns = take_word_if(cursor, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    for (uint64_t i = 0; i < (is_group ? first : 1) && !cursor->failed; i++) {
        uint64_t value = is_group ? take_word(cursor) : first;
        take_word_if(cursor, format & PERF_FORMAT_ID);
        take_word_if(cursor, format & PERF_FORMAT_LOST);
        if (sample->counter_count < COUNTER_LIMIT)
            sample->counters[sample->counter_count++] = value;
    }
}

/* The chain holds kernel frames, then a marker, the user-mode ip and the return addresses. */
static void decode_call_chain(Cursor *cursor, SampleEvent *sample)
{
    uint64_t count = take_word(cursor);
    const uint64_t *chain = take_words(cursor, count);
    for (uint64_t i = 0; chain && i + 2 < count; i++) {
        if (chain[i] == (uint64_t)PERF_CONTEXT_USER) {
            sample->callers = chain + i + 2;
            sample->caller_count = count - i - 2;
            return;
        }
    }
}

static void skip_raw_data(Cursor *cursor)
{
    /* A 32-bit size, then that many bytes, which the kernel pads to end on a word. */
    uint64_t bytes = (uint32_t)take_word(cursor) + (uint64_t)sizeof(uint32_t);
    take_words(cursor, (bytes - 1) / WORD);
}

static void decode_branches(Cursor *cursor, uint64_t branch_type, SampleEvent *sample)
{
    enum { BRANCH_WORDS = sizeof(Branch) / sizeof(uint64_t), BRANCH_COUNTERS = 1 << 19 };
    uint64_t count = take_word(cursor);
    take_word_if(cursor, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
    sample->branches = (const Branch *)take_words(cursor, MIN(count, UINT16_MAX) * BRANCH_WORDS);
    sample->branch_count = sample->branches ? count : 0;
    if (branch_type & BRANCH_COUNTERS)
        take_words(cursor, count);
}

static void decode_registers(Cursor *cursor, uint64_t mask, SampleEvent *sample)
{
    uint64_t abi = take_word(cursor);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    for (; mask; mask &= mask - 1) {
        int perf_register = __builtin_ctzll(mask);
        int number = dwarf_register_of_perf(perf_register);
        uint64_t value = take_word(cursor);
        if (perf_register == PERF_REGISTER_IP) {
            sample->registers.ip = value;
        } else if (number != NO_DWARF_REGISTER) {
            sample->registers.values[number] = value;
            sample->registers.known |= 1U << number;
        }
    }
}

static void decode_stack(Cursor *cursor, SampleEvent *sample)
{
    uint64_t room = take_word(cursor);
    if (room == 0)
        return;
    sample->stack = (const uint8_t *)take_words(cursor, room / WORD);
    sample->stack_size = take_word(cursor);
    if (room % WORD != 0 || sample->stack_size > room)
        cursor_fail(cursor);
}

bool perf_record_counts_nanoseconds(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static void decode_period(Cursor *cursor, const struct perf_event_attr *attr, SampleEvent *sample)
{
    if (attr->sample_type & PERF_SAMPLE_PERIOD)
        sample->period = take_word(cursor);
    else if (!attr->freq)
        sample->period = attr->sample_period;
    else if (perf_record_counts_nanoseconds(attr) && attr->sample_freq > 0)
        sample->period = 1000000000 / attr->sample_freq;
    if (perf_record_counts_nanoseconds(attr))
        sample->seconds = (double)sample->period * 1e-9;
}

static void decode_sample(Cursor *cursor, const struct perf_event_attr *attr, uint16_t misc,
                          Event *event)
{
    uint64_t type = attr->sample_type;
    SampleEvent *sample = &event->sample;
    event->kind = EVENT_SAMPLE;
    sample->in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    sample->excludes_kernel = attr->exclude_kernel;
    sample->is_precise = attr->precise_ip > 0;

    take_word_if(cursor, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = take_word_if(cursor, type & PERF_SAMPLE_IP);
    if (type & PERF_SAMPLE_TID)
        take_pair(cursor, &event->pid, &event->tid);
    event->time_ns = take_word_if(cursor, type & PERF_SAMPLE_TIME);
    take_word_if(cursor, type & PERF_SAMPLE_ADDR);
    take_word_if(cursor, type & PERF_SAMPLE_ID);
    take_word_if(cursor, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU)
        event->cpu = (int)(uint32_t)take_word(cursor);
    decode_period(cursor, attr, sample);
    if (type & PERF_SAMPLE_READ)
        decode_counters(cursor, attr->read_format, sample);
    if (type & PERF_SAMPLE_CALLCHAIN)
        decode_call_chain(cursor, sample);
    if (type & PERF_SAMPLE_RAW)
        skip_raw_data(cursor);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        decode_branches(cursor, attr->branch_sample_type, sample);
    if (type & PERF_SAMPLE_REGS_USER)
        decode_registers(cursor, attr->sample_regs_user, sample);
    if (type & PERF_SAMPLE_STACK_USER)
        decode_stack(cursor, sample);
}

/* Splits off the identity that ends every record but a sample. */
static Cursor take_trailer(Cursor *cursor, const struct perf_event_attr *attr)
{
    const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                            PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    int words = attr->sample_id_all ? __builtin_popcountll(attr->sample_type & fields) : 0;
    Cursor trailer = *cursor;
    *cursor = cursor_take(&trailer, trailer.left - (size_t)words * WORD);
    return trailer;
}

static void decode_trailer(Cursor *cursor, const struct perf_event_attr *attr, Event *event)
{
    Cursor trailer = take_trailer(cursor, attr);
    uint64_t type = attr->sample_id_all ? attr->sample_type : 0;
    if (type & PERF_SAMPLE_TID)
        take_pair(&trailer, &event->pid, &event->tid);
    event->time_ns = take_word_if(&trailer, type & PERF_SAMPLE_TIME);
    take_word_if(&trailer, type & PERF_SAMPLE_ID);
    take_word_if(&trailer, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU)
        event->cpu = (int)(uint32_t)take_word(&trailer);
}

static void decode_file_identity(Cursor *cursor, uint16_t misc, MappingEvent *mapping)
{
    const uint64_t *words = take_words(cursor, 3);
    take_word(cursor); /* protection and flags */
    if (!words)
        return;
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        const uint8_t *bytes = (const uint8_t *)words;
        mapping->build_id_size = bytes[0] <= BUILD_ID_LIMIT ? bytes[0] : 0;
        memcpy(mapping->build_id, bytes + 4, mapping->build_id_size);
    } else {
        mapping->device = makedev((uint32_t)words[0], (uint32_t)(words[0] >> 32));
        mapping->inode = words[1];
    }
}

static bool decode_mapping(Cursor *cursor, const struct perf_event_header *record, Event *event)
{
    MappingEvent *mapping = &event->mapping;
    event->kind = EVENT_MAPPING;
    take_pair(cursor, &event->pid, &event->tid);
    mapping->start = take_word(cursor);
    mapping->length = take_word(cursor);
    mapping->file_offset = take_word(cursor);
    if (record->type == PERF_RECORD_MMAP2)
        decode_file_identity(cursor, record->misc, mapping);
    mapping->path = cursor_string(cursor);
    return !(record->misc & PERF_RECORD_MISC_MMAP_DATA) &&
           (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL;
}

static void decode_task(Cursor *cursor, EventKind kind, Event *event)
{
    event->kind = kind;
    take_pair(cursor, &event->pid, &event->fork.parent_pid);
    take_pair(cursor, &event->tid, &event->fork.parent_tid);
    uint64_t time_ns = take_word(cursor);
    if (event->time_ns == 0)
        event->time_ns = time_ns;
}

/* False for a record that the stream has no use for. */
static bool decode_side_band(Cursor *cursor, const struct perf_event_header *record, Event *event)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return decode_mapping(cursor, record, event);
    case PERF_RECORD_COMM:
        event->kind = EVENT_NAME;
        take_pair(cursor, &event->pid, &event->tid);
        event->name = (NameEvent){cursor_string(cursor), record->misc & PERF_RECORD_MISC_COMM_EXEC};
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        decode_task(cursor, record->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT, event);
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        event->kind = EVENT_SWITCH;
        event->context_switch = (SwitchEvent){record->misc & PERF_RECORD_MISC_SWITCH_OUT,
                                              record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT};
        return true;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        event->kind = EVENT_LOST;
        take_word_if(cursor, record->type == PERF_RECORD_LOST); /* the event's id */
        event->lost = take_word(cursor);
        return true;
    default:
        return false;
    }
}

RecordStatus perf_record_decode(const struct perf_event_attr *attr,
                                const struct perf_event_header *record, Event *event)
{
    memset(event, 0, sizeof *event);
    event->cpu = -1;
    if (record->type >= PERF_RECORD_MAX)
        return RECORD_IGNORED;
    Cursor cursor = record_body(record);
    if (record->type == PERF_RECORD_SAMPLE) {
        decode_sample(&cursor, attr, record->misc, event);
    } else {
        decode_trailer(&cursor, attr, event);
        if (!decode_side_band(&cursor, record, event))
            return RECORD_IGNORED;
    }
    return cursor.failed ? RECORD_MALFORMED : RECORD_DECODED;
}

bool perf_record_id(const struct perf_event_attr *attr, const struct perf_event_header *record,
                    uint64_t *id)
{
    uint64_t type = attr->sample_type;
    if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return false;
    Cursor cursor = record_body(record);
    uint64_t before = type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME);
    if (record->type == PERF_RECORD_SAMPLE) {
        before |= type & (PERF_SAMPLE_IP | PERF_SAMPLE_ADDR);
        if (type & PERF_SAMPLE_IDENTIFIER)
            before = 0;
    } else {
        cursor = take_trailer(&cursor, attr);
        if (type & PERF_SAMPLE_IDENTIFIER)
            before |= type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
    }
    take_words(&cursor, (uint64_t)__builtin_popcountll(before));
    *id = take_word(&cursor);
    return !cursor.failed;
}
