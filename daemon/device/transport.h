/* transport.h: how a device is reached. There is one table for this machine, one for a Slurm pool
 * and one for an SSH host, each in its own transport_NAME.c. Code outside this folder calls
 * device.h and remote.h, and reads only the table's two properties. */
#pragma once

#include <limits.h>

#include "config/config.h"
#include "device/agent.h"

struct device_info;
struct device_survey;
typedef struct remote remote;

/* A function that is NULL has nothing to do for this transport. */
typedef struct {
    const char *name;   /* a device's `reached_by` */
    bool allocates;     /* each acquire queues for an allocation, on any GPU of one model */
    bool has_own_files; /* it shares no folder with us, so projects are sent and built there */

    /* The devices that one entry of the configuration stands for: an array of at least one, which
     * the caller frees. `entry` has the settings that they all share. */
    struct device_info *(*discover)(const struct device_survey *survey, const config_device *wanted,
                                    struct device_info *entry, size_t *count);
    int64_t (*free_bytes)(const struct device_info *dev);
    /* With a NULL `watch` it must not block, and any thread may call it. */
    bool (*is_in_use)(const struct device_info *dev, int own_runners, const child_watch *watch);

    void (*init)(remote *far);
    /* Checks the settings without taking a device, for where taking one could mean a long wait. */
    bool (*probe)(const remote *far, kb_error *err);
    /* remote.h describes each of these. */
    bool (*acquire)(remote *far, const char *name, const child_watch *watch, kb_error *err);
    bool (*release)(remote *far);
    bool (*confirm)(remote *far, const char *failure, const child_watch *watch, kb_error *err);
    bool (*check_model)(const remote *far, const char *model, kb_error *err);
    void (*add_placement)(const remote *far, cJSON *placement);
    char *(*resolve_folder)(const char *folder);
    /* Adds to `argv` the command line that runs `command` there. */
    void (*add_command)(const remote *far, const char *const *command, strv *argv);
} device_transport;

extern const device_transport transport_local, transport_slurm, transport_ssh;

/* The state of one connection or allocation. Only this folder uses the fields. */
struct remote {
    const device_transport *transport;
    const config_device *wanted;
    char uuid[96];          /* of an SSH host's GPU; else empty */
    char program[PATH_MAX]; /* kbenchd's path there */
    strv launcher_env;
    agent agent;
    bool held, unreachable;
    bool launcher_failed; /* a command ended with REMOTE_LAUNCHER_FAILED */
    _Atomic int64_t in_use_until_ns;
    struct {
        char name[48]; /* of the latest Slurm job */
        bool submitted, may_be_left;
        double waited_s;
    } allocation;
};
