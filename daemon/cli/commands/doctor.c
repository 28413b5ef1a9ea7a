#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/nvml.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/setup.h"
#include "exec/executor.h"
#include "suite/folder.h"
#include "util/build_info.h"
#include "util/confinement_probe.h"
#include "util/paths.h"

static void print_line(const char *mark, const char *topic, const char *text)
{
    printf("%-5s %-10s %s\n", mark, topic, text);
    fflush(stdout);
}

static void print_members(text_buffer *out, const cJSON *object)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        if (cJSON_IsString(member))
            text_appendf(out, ", %s %s", member->string, member->valuestring);
    }
}

static void examine_build(const setup *here)
{
    const bool cuda = catalog_has_kind(here->cat, "cuda");
    print_line(cuda ? "ok" : "note", "runner",
               cuda ? "built for GPUs and the host"
                    : "built for the host alone; for GPUs, put nvcc on PATH and build it again");
    text_buffer names = {0};
    const cJSON *op;
    cJSON_ArrayForEach (op, catalog_operators(here->cat))
        text_appendf(&names, "%s%s", names.length ? ", " : "", json_string(op, "name"));
    print_line(names.data ? "ok" : "note", "operators", names.data ? names.data : "none");
    free(names.data);
    char driver[80];
    if (nvml_driver_version(driver))
        print_line("ok", "driver", driver);
    if (here->devices->no_gpu_reason[0])
        print_line("note", "gpu", here->devices->no_gpu_reason);
    else if (device_others_are_hidden())
        print_line("note", "container",
                   "the driver hides the processes of other containers, so their use of a GPU is "
                   "noticed only by its load, before a job starts");
}

static bool examine_device(const device_info *dev)
{
    text_buffer line = {0};
    text_appendf(&line, "%s: %s", dev->id, dev->model);
    if (dev->uuid[0] && !text_equal(dev->uuid, dev->id))
        text_appendf(&line, ", %s", dev->uuid);
    const int64_t free_bytes = device_free_bytes(dev);
    if (free_bytes >= 0)
        text_appendf(&line, ", %s free of %s", text_size((double)free_bytes).text,
                     text_size((double)dev->total_bytes).text);
    const int others = dev->uuid[0] ? nvml_process_count(nvml_gpu_by_uuid(dev->uuid)) : 0;
    if (others > 0)
        text_appendf(&line, ", in use by %d process%s", others, others == 1 ? "" : "es");
    kb_error err;
    executor *ex = executor_new(dev, NULL, NULL);
    cJSON *software = executor_probe(ex, &err);
    const bool ok = software != NULL;
    if (ok)
        print_members(&line, software);
    else
        text_appendf(&line, "; cannot be opened: %s", err.message);
    print_line(ok ? "ok" : "FAIL", "device", line.data);
    if (ok && device_is_gpu(dev)) {
        const bool counts = executor_try_counters(ex, &err);
        print_line(counts ? "ok" : "note", "counters",
                   counts ? "they can be read, to explain a regression" : err.message);
    }
    cJSON_Delete(software);
    executor_free(ex);
    free(line.data);
    return ok;
}

static void examine_disassembler(void)
{
    kb_error err;
    const bool found =
        child_run("nvdisasm", &(child_options){.argv = STRV("nvdisasm", "--version")}, 10,
                  &(child_watch){.interrupt_fd = -1}, NULL, &err)
            .outcome == CHILD_SUCCEEDED;
    print_line(found ? "ok" : "note", "nvdisasm",
               found
                   ? "the code of a kernel that regresses can be compared"
                   : "put CUDA's nvdisasm on PATH, to compare the code of a kernel that regresses");
}

/* With one rule of each kind, on folders that any installation has. */
static void examine_confinement(void)
{
    confinement *trial = alloc_zeroed(1, sizeof *trial);
    char *lib = paths_lib(""), *operators = paths_lib("operators");
    strv_add(&trial->read_only, lib);
    strv_add(&trial->hidden, operators);
    kb_error err;
    const bool works = confinement_choose_method(trial, &err);
    char *line =
        works ? text_format("projects' code is confined by %s", confinement_method_name(trial))
              : text_format("this machine cannot confine projects' code, which could "
                            "therefore read a service's secrets: %s",
                            err.message);
    print_line(works ? "ok" : "note", "confine", line);
    free(line);
    free(operators);
    free(lib);
    confinement_free(trial);
}

static bool examine_suites(const setup *here)
{
    kb_error err;
    cJSON *items = suite_folder_list(here->suites, here->cat, &err);
    bool ok = items != NULL;
    if (!ok)
        print_line("FAIL", "suites", err.message);
    const cJSON *item;
    cJSON_ArrayForEach (item, items) {
        const char *error = json_string(item, "error");
        print_line(error ? "FAIL" : "ok", "suite", error ? error : json_string(item, "name"));
        ok &= !error;
    }
    cJSON_Delete(items);
    return ok;
}

static exit_status examine(const cli_args *args)
{
    char *version = text_format("%s (%s)", KBENCHD_VERSION, this_build.commit);
    print_line("ok", "kbenchd", version);
    free(version);
    kb_error err;
    setup here;
    bool ok = setup_open(&here, args, &err);
    if (ok) {
        examine_build(&here);
        examine_confinement();
        if (catalog_has_kind(here.cat, "cuda"))
            examine_disassembler();
        for (size_t i = 0; i < here.devices->count; i++)
            ok &= examine_device(&here.devices->items[i]);
        ok &= examine_suites(&here);
    } else {
        print_line("FAIL", here.cfg ? "runner" : "config", err.message);
    }
    setup_close(&here);
    return ok ? EXIT_FINE : EXIT_UNUSABLE;
}

static const cli_option options[] = {SETUP_OPTIONS, {0}};

const cli_command doctor_command = {
    .name = "doctor",
    .summary = "Show what this machine has and lacks",
    .details = "Opens each device and reads each suite. Having no GPU is a note, not a failure.",
    .options = options,
    .run = examine,
};
