/* Both ends of the broker's protocol. A request is an array: its name, then its argument. */
#include "agent/analysis/broker.h"

#include "agent/analysis/channel.h"
#include "agent/cgroup.h"
#include "fuse/source/runtime_library.h"
#include "sampler/process_scan.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TOLERATED_FAILURES = 1, MOST_FILES = 1 << 16 };

/* A file that has been handed over. */
typedef struct {
    char *path;
    time_t modified_time;
    int failures;
} ServedFile;

/* What the progress file holds: the file that is being read. */
typedef struct {
    uint64_t device, inode;
} FileIdentity;

struct Broker {
    GMutex lock;
    GHashTable *files; /* "device inode" -> ServedFile */
    int progress;
};

typedef struct {
    Broker *broker;
    int socket;
} Connection;

static void served_file_free(void *data)
{
    g_free(((ServedFile *)data)->path);
    g_free(data);
}

static bool write_progress(int progress, FileIdentity file)
{
    return pwrite(progress, &file, sizeof file, 0) == sizeof file;
}

Broker *broker_new(void)
{
    Broker *broker = g_atomic_rc_box_new0(Broker);
    broker->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, served_file_free);
    broker->progress = memfd_create("progress", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    write_progress(broker->progress, (FileIdentity){0});
    fcntl(broker->progress, F_ADD_SEALS, F_SEAL_GROW);
    return broker;
}

static void broker_clear(void *data)
{
    Broker *broker = data;
    g_hash_table_unref(broker->files);
    close(broker->progress);
}

int broker_progress(const Broker *broker)
{
    return broker->progress;
}

/* A thread may be stuck in a file system that does not answer, so none is ever waited for. */
void broker_free(Broker *broker)
{
    if (broker)
        g_atomic_rc_box_release_full(broker, broker_clear);
}

static char *file_key(uint64_t device, uint64_t inode)
{
    return g_strdup_printf("%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT, device, inode);
}

static gboolean is_blameless(void *key G_GNUC_UNUSED, void *file, void *data G_GNUC_UNUSED)
{
    return ((const ServedFile *)file)->failures == 0;
}

/* Unless a file is refused, notes that it is being read, so that a failure is charged to it. */
static bool admit(Broker *broker, const struct stat *status, const char *path)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&broker->lock);
    g_autofree char *key = file_key(status->st_dev, status->st_ino);
    ServedFile *file = g_hash_table_lookup(broker->files, key);
    if (!file || file->modified_time != status->st_mtime) {
        if (g_hash_table_size(broker->files) >= MOST_FILES)
            g_hash_table_foreach_remove(broker->files, is_blameless, NULL);
        file = g_new(ServedFile, 1);
        *file = (ServedFile){g_strdup(path), status->st_mtime, 0};
        g_hash_table_insert(broker->files, g_steal_pointer(&key), file);
    }
    if (file->failures > TOLERATED_FAILURES)
        return false;
    /* Every process needs the system's libraries, and they are opened after the program. */
    if (runtime_library_kind(path) == RUNTIME_NONE)
        write_progress(broker->progress, (FileIdentity){status->st_dev, status->st_ino});
    return true;
}

char *broker_blame(Broker *broker)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&broker->lock);
    FileIdentity suspect;
    if (pread(broker->progress, &suspect, sizeof suspect, 0) != sizeof suspect)
        return NULL;
    write_progress(broker->progress, (FileIdentity){0});
    g_autofree char *key = file_key(suspect.device, suspect.inode);
    ServedFile *file = g_hash_table_lookup(broker->files, key);
    return file && ++file->failures > TOLERATED_FAILURES ? g_strdup(file->path) : NULL;
}

static bool is_program(int descriptor)
{
    Elf64_Ehdr header;
    return pread(descriptor, &header, sizeof header, 0) == sizeof header &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
           (header.e_type == ET_EXEC || header.e_type == ET_DYN || header.e_type == ET_REL);
}

/* Opening a device or a pipe can have effects, so the file is looked at through a path alone
 * before it is opened. */
static int open_program(Broker *broker, const char *path)
{
    int handle = open(path, O_PATH | O_CLOEXEC), descriptor = -1;
    if (handle < 0)
        return -1;
    struct stat status;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);
    g_autofree char *real_path = g_file_read_link(link, NULL);
    if (real_path && fstat(handle, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size >= (off_t)sizeof(Elf64_Ehdr) && admit(broker, &status, real_path))
        descriptor = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    close(handle);
    if (descriptor >= 0 && !is_program(descriptor)) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

static void pack_event(void *list, const Event *event)
{
    const MappingEvent *mapping = &event->mapping;
    json_t *packed = json_pack("[ii]", event->kind, event->tid);
    if (event->kind == EVENT_MAPPING)
        json_array_append_new(packed, json_pack("[IIIIIo]", mapping->start, mapping->length,
                                                mapping->file_offset, mapping->device,
                                                mapping->inode, channel_pack_bytes(mapping->path)));
    json_array_append_new(list, packed);
}

static void deliver_packed(json_t *packed, Event event, const EventSink *sink)
{
    MappingEvent mapping = {0};
    json_t *path = NULL;
    event.kind = json_integer_value(json_array_get(packed, 0));
    event.tid = (pid_t)json_integer_value(json_array_get(packed, 1));
    json_unpack(json_array_get(packed, 2), "[IIIIIo]", &mapping.start, &mapping.length,
                &mapping.file_offset, &mapping.device, &mapping.inode, &path);
    g_autofree char *text = channel_unpack_bytes(path);
    mapping.path = text;
    if (event.kind == EVENT_MAPPING)
        event.mapping = mapping;
    else if (event.kind == EVENT_FORK)
        event.fork = (ForkEvent){event.pid, event.pid};
    else if (event.kind == EVENT_NAME)
        event.name = (NameEvent){.name = "", .is_exec = true};
    event_deliver(sink, &event);
}

static bool answer(Broker *broker, int socket, const char *name, const json_t *argument)
{
    g_autofree char *text = channel_unpack_bytes(argument);
    pid_t pid = (pid_t)json_integer_value(argument);
    if (g_strcmp0(name, "open") == 0) {
        int descriptor = open_program(broker, text);
        bool is_sent = channel_send(socket, json_null(), descriptor);
        if (descriptor >= 0)
            close(descriptor);
        return is_sent;
    }
    if (g_strcmp0(name, "announce") == 0) {
        json_t *events = json_array();
        process_announce(pid, &(EventSink){pack_event, events}, NULL);
        return channel_send(socket, events, -1);
    }
    if (g_strcmp0(name, "owner") == 0) {
        Owner owner = owner_of_process(pid);
        return channel_send(
            socket, owner.is_known ? json_integer((json_int_t)owner.user) : json_null(), -1);
    }
    if (g_strcmp0(name, "cgroup") == 0) {
        g_autofree char *cgroup = cgroup_of_process(pid);
        return channel_send(socket, cgroup ? channel_pack_bytes(cgroup) : json_null(), -1);
    }
    return false;
}

static void *serve(void *data)
{
    g_autofree Connection *connection = data;
    for (bool goes_on = true; goes_on;) {
        json_auto_t *request = channel_receive(connection->socket, NULL);
        goes_on = request &&
                  answer(connection->broker, connection->socket,
                         json_string_value(json_array_get(request, 0)), json_array_get(request, 1));
    }
    close(connection->socket);
    broker_free(connection->broker);
    return NULL;
}

void broker_serve(Broker *broker, int socket)
{
    Connection connection = {g_atomic_rc_box_acquire(broker), socket};
    g_thread_unref(g_thread_new("broker", serve, g_memdup2(&connection, sizeof connection)));
}

/* Takes the argument. */
static json_t *ask(BrokerClient *client, const char *name, json_t *argument, int *descriptor)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&client->lock);
    return channel_send(client->socket, json_pack("[so]", name, argument), -1)
               ? channel_receive(client->socket, descriptor)
               : NULL;
}

static int open_through_broker(const char *path, void *client)
{
    int descriptor = -1;
    json_decref(ask(client, "open", channel_pack_bytes(path), &descriptor));
    g_atomic_int_set(&((BrokerClient *)client)->progress_is_current, false);
    errno = EACCES;
    return descriptor;
}

static Owner ask_for_owner(pid_t pid, void *client)
{
    json_auto_t *user = ask(client, "owner", json_integer(pid), NULL);
    return (Owner){(uint64_t)json_integer_value(user), json_is_integer(user)};
}

FileOpener broker_opener(BrokerClient *client)
{
    return (FileOpener){open_through_broker, client, ask_for_owner};
}

void broker_tell_reading(BrokerClient *client, uint64_t device, uint64_t inode)
{
    if (g_atomic_int_get(&client->progress_is_current) && client->told_device == device &&
        client->told_inode == inode)
        return;
    g_atomic_int_set(&client->progress_is_current, true);
    client->told_device = device;
    client->told_inode = inode;
    write_progress(client->progress, (FileIdentity){device, inode});
}

void broker_announce(BrokerClient *client, pid_t pid, const EventSink *sink)
{
    json_auto_t *events = ask(client, "announce", json_integer(pid), NULL);
    Event common = {.pid = pid, .cpu = -1, .time_ns = event_clock_ns()};
    for (size_t i = 0; i < json_array_size(events); i++)
        deliver_packed(json_array_get(events, i), common, sink);
}

char *broker_cgroup(BrokerClient *client, pid_t pid)
{
    json_auto_t *cgroup = ask(client, "cgroup", json_integer(pid), NULL);
    return json_is_string(cgroup) ? channel_unpack_bytes(cgroup) : NULL;
}
