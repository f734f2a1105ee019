/* Keeps a copy's descriptors harmless. Each is either a file opened afresh for reading, with an
 * offset of its own, or an O_PATH handle, which answers fstat but cannot be read or written and
 * holds no pipe, socket or lock open. So the kernel itself can serve read, lseek, dup and mmap.
 * The copy opens files with its own rights, never with the recorder's. */
#include "trace/snapshot/copy.h"
#include "trace/snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static bool is_safe_to_read(const struct stat *file)
{
    if (S_ISCHR(file->st_mode)) /* null, zero, urandom */
        return file->st_rdev == makedev(1, 3) || file->st_rdev == makedev(1, 5) ||
               file->st_rdev == makedev(1, 9);
    /* Queues that pose as files, such as /proc/kmsg, have no size and are not for everyone. */
    return S_ISDIR(file->st_mode) ||
           (S_ISREG(file->st_mode) && (file->st_size > 0 || file->st_mode & S_IROTH));
}

/* The program waits for this, since its offsets will move. */
void descriptors_list(pid_t tid, GArray *descriptors)
{
    g_autofree char *directory = g_strdup_printf("/proc/%d/fd", tid);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    const char *name;
    while (listing && descriptors->len < MOST_DESCRIPTORS && (name = g_dir_read_name(listing))) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        Descriptor descriptor = {.number = (int)g_ascii_strtoll(name, NULL, 10),
                                 .handle = open(path, O_PATH | O_CLOEXEC)};
        struct stat file;
        if (descriptor.handle < 0)
            continue;
        if (fstat(descriptor.handle, &file) == 0 && is_safe_to_read(&file)) {
            g_autofree char *info = proc_read("/proc/%d/fdinfo/%s", tid, name);
            /* To open a leased file would signal the holder. */
            descriptor.is_readable =
                !(proc_field(info, "flags:") & (O_WRONLY | O_PATH)) && !strstr(info, "LEASE");
            descriptor.position = proc_field(info, "pos:");
        }
        g_array_append_val(descriptors, descriptor);
    }
}

typedef struct {
    struct msghdr header;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    char byte;
} Parcel;

/* Points a parcel's parts at each other, for where it will lie. */
static void address_parcel(Parcel *parcel, Parcel *place)
{
    parcel->data = (struct iovec){&place->byte, 1};
    parcel->header = (struct msghdr){.msg_iov = &place->data,
                                     .msg_iovlen = 1,
                                     .msg_control = place->control,
                                     .msg_controllen = sizeof parcel->control};
}

/* Over a socket, since the copy may be another user's, or unable to see us in /proc. */
int descriptors_give(Snapshot *copy, int ours)
{
    int pair[2], theirs = -1;
    if (COPY_CALL(copy, SYS_socketpair, AF_UNIX, SOCK_DGRAM, 0, copy->scratch) != 0 ||
        snapshot_read(copy, copy->scratch, pair, sizeof pair) != sizeof pair)
        return -1;
    int process = (int)syscall(SYS_pidfd_open, copy->pid, 0);
    int sender = (int)syscall(SYS_pidfd_getfd, process, pair[1], 0);
    Parcel parcel = {0};
    address_parcel(&parcel, &parcel);
    struct cmsghdr rights = {CMSG_LEN(sizeof ours), SOL_SOCKET, SCM_RIGHTS};
    memcpy(parcel.control, &rights, sizeof rights);
    memcpy(parcel.control + CMSG_LEN(0), &ours, sizeof ours);
    bool is_sent = sender >= 0 && sendmsg(sender, &parcel.header, MSG_NOSIGNAL) == 1;
    memcpy(parcel.control + CMSG_LEN(0), &theirs, sizeof theirs);
    address_parcel(&parcel, GSIZE_TO_POINTER(copy->scratch));
    if (is_sent && copy_write(copy, copy->scratch, &parcel, sizeof parcel) &&
        COPY_CALL(copy, SYS_recvmsg, (uint64_t)pair[0], copy->scratch, MSG_DONTWAIT) == 1)
        snapshot_read(copy, copy->scratch + offsetof(Parcel, control) + CMSG_LEN(0), &theirs,
                      sizeof theirs);
    if (sender >= 0)
        close(sender);
    if (process >= 0)
        close(process);
    COPY_CALL(copy, SYS_close, (uint64_t)pair[0]);
    COPY_CALL(copy, SYS_close, (uint64_t)pair[1]);
    return theirs;
}

static int reopen(const Descriptor *descriptor)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", descriptor->handle);
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0) {
        fcntl(file, F_SETFL, O_NOATIME); /* which only its owner may ask */
        lseek(file, descriptor->position, SEEK_SET);
    }
    return file;
}

bool descriptors_replace(Snapshot *copy, const GArray *descriptors)
{
    for (guint i = 0; i < descriptors->len; i++) {
        const Descriptor *descriptor = &g_array_index(descriptors, Descriptor, i);
        int file = descriptor->is_readable ? reopen(descriptor) : -1;
        int theirs = descriptors_give(copy, file >= 0 ? file : descriptor->handle);
        if (file >= 0)
            close(file);
        if (theirs < 0)
            return false;
        if (theirs != descriptor->number) {
            COPY_CALL(copy, SYS_dup2, (uint64_t)theirs, (uint64_t)descriptor->number);
            COPY_CALL(copy, SYS_close, (uint64_t)theirs);
        }
    }
    return true;
}

bool descriptors_open(Snapshot *copy, uint64_t directory, uint64_t path, int flags, int64_t *result)
{
    struct stat file = {0};
    *result = COPY_CALL(copy, SYS_newfstatat, directory, path, copy->scratch);
    if (*result == 0)
        snapshot_read(copy, copy->scratch, &file, sizeof file);
    else if (*result != -ENOENT || !(flags & O_CREAT))
        return true;
    if (*result != 0 || flags & (O_WRONLY | O_TRUNC | O_EXCL) || (flags & O_TMPFILE) == O_TMPFILE) {
        /* Even under O_EXCL, since the program, which is ahead, may have made the file. */
        copy_write(copy, copy->scratch, "/dev/null", sizeof "/dev/null");
        *result = COPY_CALL(copy, SYS_openat, directory, copy->scratch, O_PATH);
        return *result >= 0;
    }
    if (!is_safe_to_read(&file))
        return false;
    uint64_t kept = (uint64_t)flags & (O_CLOEXEC | O_DIRECTORY | O_NOFOLLOW | O_PATH);
    *result = COPY_CALL(copy, SYS_openat, directory, path, kept | O_NONBLOCK | O_NOATIME);
    if (*result == -EPERM)
        *result = COPY_CALL(copy, SYS_openat, directory, path, kept | O_NONBLOCK);
    return true;
}
