/* case.h: the fields of a case that code decides on. suite/case.h describes the whole JSON object,
 * which is what the store keeps and the runner receives. */
#pragma once

#include "base/json.h"

enum { CASE_DEFAULT_TIMEOUT_S = 60, CASE_DEFAULT_PREPARE_TIMEOUT_S = 600 };

enum { CALL_ID_SIZE = 17 }; /* 16 hex digits, from kbench/script.py */

/* Pointers are borrowed from `detail`, and are NULL where the case lacks the field. */
typedef struct {
    const char *operator_name, *impl;
    const cJSON *params;
    const cJSON *identity;          /* what its series is known by */
    const cJSON *settings;          /* as the runner's protocol has them */
    const cJSON *plugins;           /* the indices of the only plug-ins that its process may load */
    const cJSON *reference_plugins; /* the same, for a process that repeats its reference */
    int64_t seed;                   /* the run's, for its checks */
    bool has_own_seed;              /* the runner picks one in its place */
    bool is_probe; /* one of `fuzz`, which is launched once and checked, but not timed */
    double timeout_s, prepare_timeout_s;
    bool counters;           /* they are read after every measurement */
    const char *unsupported; /* if the device lacks the impl, the message for the skip */
    const cJSON *script;     /* a script's benchmark; NULL for an operator */
    const char *script_name;
    const char *script_file;     /* of a `script`, whose timing helpers are taken over */
    const cJSON *only_calls;     /* the ids of the calls that it is to time; NULL for all */
    const char *call;            /* the id of the call that a row comes from */
    bool is_row;                 /* one that a script has reported, and not the script itself */
    bool is_partial;             /* a row of a script that had `only_calls` */
    bool is_omitted;             /* a row that its script, although it worked, did not report now */
    const char *timing, *metric; /* of a row */
    int64_t pair;        /* in a paired run, the id that its sides and attempts share; else 0 */
    const cJSON *detail; /* the whole case */
} bench_case;

bench_case case_read(const cJSON *json); /* accepts NULL */

/* A case's `script`, which the pointers borrow from. They are NULL where it leaves a key out. */
typedef struct {
    const cJSON *command;     /* an array of at least one string; NULL for a Python file */
    const cJSON *args;        /* for that file */
    bool from_pattern;        /* a glob matched that file */
    const char *results_file; /* "-" for its stdout */
    /* How to read the results file. */
    const char *table_name, *operator_name, *unit, *better, *format;
    const cJSON *params, *columns;
} case_script;

case_script case_script_read(const cJSON *script);

/* Whether a script's case is to measure that call, where NULL stands for its other rows. */
bool case_asks_for_call(const bench_case *script, const char *call);
