/* Root opens a file as another user by changing one thread's file-system ids, so that the kernel
 * applies every mode, access list and link. Any other user can read only with their own rights. */
#include "common/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <grp.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { READING = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, PASSWD_ENTRY_BYTES = 1 << 14 };

typedef struct {
    uid_t user;
    gid_t group;
    int group_count;
    gid_t *groups;
} Credentials;

static void credentials_clear(Credentials *credentials)
{
    g_free(credentials->groups);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Credentials, credentials_clear)

static bool has_other_root(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root", pid);
    struct stat theirs, ours;
    return stat(path, &theirs) == 0 && stat("/", &ours) == 0 &&
           (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
}

Owner owner_of_process(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *status = NULL;
    char *ids = g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, "\nUid:") : NULL;
    if (!ids)
        return (Owner){0};
    uid_t real = (uid_t)g_ascii_strtoull(ids + strlen("\nUid:"), &ids, 10);
    uid_t effective = (uid_t)g_ascii_strtoull(ids, NULL, 10);
    return has_other_root(pid) ? owner_from_user(USER_NOBODY)
                               : owner_meet(owner_from_user(real), owner_from_user(effective));
}

Owner owner_meet(Owner first, Owner second)
{
    if (!first.is_known || !second.is_known)
        return first.is_known ? first : second;
    if (first.user == 0 || first.user == second.user)
        return second;
    return second.user == 0 ? first : owner_from_user(USER_NOBODY);
}

static Credentials credentials_of_user(uid_t user)
{
    Credentials credentials = {.user = user, .group = USER_NOBODY};
    g_autofree char *strings = g_malloc(PASSWD_ENTRY_BYTES);
    struct passwd entry, *found = NULL;
    if (getpwuid_r(user, &entry, strings, PASSWD_ENTRY_BYTES, &found) != 0 || !found)
        return credentials;
    credentials.group = entry.pw_gid;
    while (getgrouplist(entry.pw_name, entry.pw_gid, credentials.groups, &credentials.group_count) <
           0)
        credentials.groups = g_renew(gid_t, credentials.groups, credentials.group_count);
    return credentials;
}

static Credentials own_credentials(void)
{
    Credentials credentials = {geteuid(), getegid(), getgroups(0, NULL), NULL};
    credentials.groups = g_new(gid_t, credentials.group_count);
    getgroups(credentials.group_count, credentials.groups);
    return credentials;
}

/* libc's setgroups() would change every thread. The other two tell of failure only when asked
 * again. */
static bool assume(const Credentials *credentials)
{
    bool has_groups = syscall(SYS_setgroups, credentials->group_count, credentials->groups) == 0;
    setfsgid(credentials->group);
    setfsuid(credentials->user);
    return has_groups && (gid_t)setfsgid((gid_t)-1) == credentials->group &&
           (uid_t)setfsuid((uid_t)-1) == credentials->user;
}

static int open_as(uid_t user, const char *path)
{
    g_auto(Credentials) theirs = credentials_of_user(user);
    g_auto(Credentials) ours = own_credentials();
    /* /proc/self/cwd and its like would lead past directories that are closed to them. */
    struct open_how how = {.flags = READING, .resolve = RESOLVE_NO_MAGICLINKS};
    int dumpable = prctl(PR_GET_DUMPABLE); /* which a change of ids clears */
    bool is_assumed = assume(&theirs);
    int descriptor = is_assumed ? (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how) : -1;
    int failure = is_assumed ? errno : EACCES;
    assume(&ours);
    prctl(PR_SET_DUMPABLE, dumpable);
    errno = failure;
    return descriptor;
}

/* Some files of /proc never end, and they have no size. */
static bool may_be_text(const struct stat *status, size_t largest)
{
    errno = EINVAL;
    return S_ISREG(status->st_mode) && status->st_size > 0 && (size_t)status->st_size <= largest;
}

static char *read_whole(int descriptor, size_t size)
{
    g_autofree char *text = g_malloc0(size + 1);
    size_t done = 0;
    for (ssize_t count; done < size && (count = read(descriptor, text + done, size - done)) > 0;)
        done += (size_t)count;
    return strlen(text) == size ? g_steal_pointer(&text) : NULL;
}

char *owner_read_text(Owner owner, const char *path, size_t largest, struct stat *status)
{
    /* Looked at first, since opening a device can have effects. */
    if (stat(path, status) != 0 || !may_be_text(status, largest))
        return NULL;
    uid_t user = owner.is_known && owner.user < (uid_t)-1 ? (uid_t)owner.user : USER_NOBODY;
    int descriptor = geteuid() == 0 && user != 0 ? open_as(user, path) : open(path, READING);
    if (descriptor < 0)
        return NULL;
    char *text = fstat(descriptor, status) == 0 && may_be_text(status, largest)
                     ? read_whole(descriptor, (size_t)status->st_size)
                     : NULL;
    close(descriptor);
    return text;
}
