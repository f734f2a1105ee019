/* The header's layout and the logs' names are from sqlite.org/fileformat.html. */
#include "profile/store/store_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEADER_BYTES = 100,
    WRITE_VERSION_OFFSET = 18,
    LOGGED_WRITE_VERSION = 2,
    INCREMENTAL_VACUUM_OFFSET = 64,
    APPLICATION_ID_OFFSET = 68,
    PRIVATE_MODE = 0600,
};

static uint32_t header_word(const char *header, size_t offset)
{
    uint32_t word;
    memcpy(&word, header + offset, sizeof word);
    return GUINT32_FROM_BE(word);
}

static FileKind kind_of_header(const char *header, size_t length)
{
    static const char sqlite_magic[] = "SQLite format 3", perf_magic[] = "PERFILE";
    if (length == 0)
        return FILE_EMPTY;
    if (memcmp(header, perf_magic, strlen(perf_magic)) == 0)
        return FILE_PERF_DATA;
    if (memcmp(header, sqlite_magic, MIN(length, sizeof sqlite_magic)) != 0)
        return FILE_FOREIGN;
    if (length < HEADER_BYTES)
        return FILE_CUT_HEADER;
    return header_word(header, APPLICATION_ID_OFFSET) == STORE_APPLICATION_ID ? FILE_PROFILE
                                                                              : FILE_FOREIGN;
}

FileSurvey store_file_survey(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (FileSurvey){.kind = errno == ENOENT ? FILE_ABSENT : FILE_UNREADABLE,
                            .failure = errno};
    if (S_ISCHR(status.st_mode))
        return (FileSurvey){.kind = FILE_DEVICE};
    if (!S_ISREG(status.st_mode))
        return (FileSurvey){.kind = S_ISDIR(status.st_mode) ? FILE_DIRECTORY : FILE_SPECIAL};
    char header[HEADER_BYTES] = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = descriptor < 0 ? -1 : read(descriptor, header, sizeof header);
    int failure = errno;
    if (descriptor >= 0)
        close(descriptor);
    if (length < 0)
        return (FileSurvey){.kind = FILE_UNREADABLE, .failure = failure};
    return (FileSurvey){.kind = kind_of_header(header, (size_t)length),
                        .bytes = status.st_size,
                        .uses_log = header[WRITE_VERSION_OFFSET] == LOGGED_WRITE_VERSION,
                        .is_growing = header_word(header, INCREMENTAL_VACUUM_OFFSET) != 0};
}

char *store_file_resolve(const char *path)
{
    char *target = realpath(path, NULL);
    return target ? target : g_strdup(path);
}

static char *companion(const char *path, const char *suffix)
{
    g_autofree char *target = store_file_resolve(path);
    return g_strconcat(target, suffix, NULL);
}

/* Unknown where there is no such file. */
static Owner writer_of(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return (Owner){0};
    mode_t open_to_others = S_IWGRP | S_IWOTH;
    if (S_ISDIR(status.st_mode))
        open_to_others = status.st_mode & S_ISVTX ? 0 : S_IWOTH;
    return owner_from_user(status.st_mode & open_to_others ? USER_NOBODY : status.st_uid);
}

Owner store_file_author(const char *target)
{
    /* Only root can reach the folder where systemd keeps the state of the agent's own user. */
    if (g_str_has_prefix(target, "/var/lib/private/"))
        return owner_from_user(0);
    Owner author = writer_of(target);
    if (!author.is_known)
        return owner_from_user(USER_NOBODY);
    g_autofree char *log = g_strconcat(target, "-wal", NULL);
    author = owner_meet(author, writer_of(log));
    g_autofree char *directory = g_strdup(target);
    for (char *slash; (slash = strrchr(directory, '/')) && slash != directory;) {
        *slash = '\0';
        author = owner_meet(author, writer_of(directory));
    }
    return author;
}

bool store_file_has_stray_log(const char *path, const FileSurvey *survey)
{
    g_autofree char *log = companion(path, "-wal");
    return !survey->uses_log && access(log, F_OK) == 0;
}

/* One with contents is kept: its own file may only have been moved. */
static bool disown_log(const char *path, const char *suffix)
{
    g_autofree char *log = companion(path, suffix);
    struct stat status;
    if (lstat(log, &status) != 0)
        return true;
    if (status.st_size == 0)
        return unlink(log) == 0;
    g_autofree char *kept = store_file_keep_beside(log, log);
    return kept != NULL;
}

bool store_file_disown_logs(const char *path)
{
    g_autofree char *index = companion(path, "-shm");
    unlink(index);
    return disown_log(path, "-wal") && disown_log(path, "-journal");
}

FileIdentities store_file_identities(const char *path)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    FileIdentities identities = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *file = companion(path, suffixes[i]);
        struct stat status;
        if (stat(file, &status) == 0) {
            identities.device = status.st_dev;
            identities.inodes[i] = status.st_ino;
        }
    }
    return identities;
}

static bool write_durably(int descriptor, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, bytes + done, size - done);
        if (written <= 0)
            return false;
        done += (size_t)written;
    }
    /* Without the sync, a crash could leave an empty file where the previous profile was. */
    return size == 0 || fdatasync(descriptor) == 0;
}

char *store_file_draft(const char *target, const void *bytes, size_t size)
{
    g_autofree char *directory = g_path_get_dirname(target);
    g_autofree char *draft = g_build_filename(directory, ".kremperf-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, PRIVATE_MODE);
    if (descriptor < 0)
        return NULL;
    bool is_written = write_durably(descriptor, bytes, size);
    int failure = errno;
    close(descriptor);
    if (is_written)
        return g_steal_pointer(&draft);
    unlink(draft);
    errno = failure;
    return NULL;
}

char *store_file_keep_beside(const char *draft, const char *target)
{
    for (unsigned number = 1;; number++) {
        g_autofree char *name = g_strdup_printf("%s.%u", target, number);
        /* Claimed first, since some file systems cannot rename without replacing. */
        int claim = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
        if (claim < 0 && errno == EEXIST)
            continue;
        return claim >= 0 && close(claim) == 0 && rename(draft, name) == 0 ? g_steal_pointer(&name)
                                                                           : NULL;
    }
}
