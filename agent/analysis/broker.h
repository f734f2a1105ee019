/* Does for the confined analysis process the two things that take privileges: opening a program's
 * file, and describing a running process. It parses neither. */
#pragma once

#include "binary/binary.h"
#include "sampler/event.h"

/* The agent's side. It outlives each analysis process, and remembers which files they died of. */
typedef struct Broker Broker;

Broker *broker_new(void);
/* Once no analysis process is left. */
void broker_free(Broker *broker);
/* Answers on a socket, which it takes, from a thread of its own until the peer closes it. */
void broker_serve(Broker *broker, int socket);
/* A small file on which the analysis process notes what it is reading. That costs less than a
 * message, which would wake the broker's thread. */
int broker_progress(const Broker *broker);
/* Charges a failure to the file that was being read. At its second the file is refused from then
 * on, and its path is returned; otherwise NULL. The caller frees it. */
char *broker_blame(Broker *broker);

/* The analysis process's side, for any thread. */
typedef struct {
    int socket, progress;
    GMutex lock;
    uint64_t told_device, told_inode;
    gint progress_is_current; /* cleared once the broker may have written there */
} BrokerClient;

/* Opens x86-64 executables, libraries and debug files, and nothing else. */
FileOpener broker_opener(BrokerClient *client);
/* Says which file is about to be read, by its device and inode. */
void broker_tell_reading(BrokerClient *client, uint64_t device, uint64_t inode);
/* As process_announce(). */
void broker_announce(BrokerClient *client, pid_t pid, const EventSink *sink);
/* The cgroup of a process, or NULL if it is gone. The caller frees it. */
char *broker_cgroup(BrokerClient *client, pid_t pid);
