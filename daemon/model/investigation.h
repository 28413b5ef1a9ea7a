/* investigation.h: the state of a bisection and of a recheck, the two ways in which the service
 * measures a slowdown again. gate/ takes their steps, and store/alerts/ keeps them between steps.
 * Each struct owns its strings and arrays. */
#pragma once

#include <stdint.h>

#include "model/run.h"
#include "util/strv.h"

enum { MAX_SUBJECTS = 200 }; /* the cases that one run measures again */

typedef enum {
    UNCONFIRMED,
    CONFIRMED_PAIRED, /* the two commits differed in a paired run */
    CONFIRMED_BY_REPEATS,
} subject_finding;

/* A series that looks slower. */
typedef struct {
    int64_t series;
    char *key;            /* its case_pairing_key() */
    char *earlier_key;    /* the same at its old level, as its script may be renamed; or NULL */
    double before, after; /* its old and its new level */
    bool by_repeats;      /* repeated slow results are enough to confirm it */

    /* What the current step found. The step stores this as a confirmation, not with the subject. */
    subject_finding finding;
    double ratio;
} subject;

void subject_free(const subject *one);

/* What is measured again, and where. A run has one suite and one device. */
typedef struct {
    char *suite, *device, *device_id; /* `device` is the model; `device_id` may be NULL */
    subject subjects[MAX_SUBJECTS];
    size_t subject_count;
    int retries; /* runs in a row that a fault of the machine cut short */
} remeasurement;

void remeasurement_clear(remeasurement *cases);

typedef enum {
    BISECT_NEW,
    BISECT_CONFIRMING, /* the good commit against the bad one */
    BISECT_BISECTING,  /* the good commit against one in between, on the lead series only */
    BISECT_VERIFYING,  /* the suspected commit against the last good one */
    BISECT_DONE,
} bisect_state;

typedef enum {
    BISECT_FOUND_COMMIT,
    BISECT_FOUND_RANGE,
    BISECT_GRADUAL,
    BISECT_NOISE,
    BISECT_ENVIRONMENT,
    BISECT_UNCLEAR,
    BISECT_FAILED,
    BISECT_CANCELLED,
    BISECT_DROPPED,
} bisect_outcome;

typedef struct {
    int64_t alert;
    bool wanted;                        /* the alert is still open, and has two commits */
    char *good, *bad;                   /* the alert's commits */
    int64_t last_good_run, history_run; /* the history runs of those commits */
    int64_t run;                        /* the paired run that has just ended, or 0 */

    bisect_state state;
    remeasurement cases;
    int64_t lead;                    /* the series that regressed most in the confirming run */
    double worsening;                /* of the lead series in that run: see value_worsening() */
    strv commits;                    /* those after `good`, up to and including `bad` */
    int last_good, first_bad, tried; /* indexes into `commits`, where -1 stands for `good` */

    /* The rest is only shown to users: see `Investigation` in the OpenAPI document. */
    bisect_outcome outcome; /* once it is done */
    char *summary;
    int64_t *runs;
    size_t run_count;
    double ratio, commit_ratio; /* NaN until known */
    int cases_explained;
    strv skipped, candidates;
    char *commit, *commit_subject, *commit_author;
} bisection;

void bisection_add_run(bisection *bis, int64_t run);
void bisection_free(bisection *bis); /* accepts NULL */

/* The immediate re-measurement of a history job's slower cases. It visits, newest first, each
 * earlier run that holds the previous result of some of the job's series. */
typedef struct {
    int64_t job, history_run;
    char *commit, *device_kind; /* the job's */
    int64_t last_good_run;      /* the earlier run being visited; 0 before and after all of them */
    int64_t run;                /* the run that has just ended, or 0 */
    run_state run_state;

    remeasurement cases;
    char *good;  /* the commit of `last_good_run`, or NULL where the runs are not paired */
    int repeats; /* the unpaired runs so far */
} recheck;

void recheck_free(recheck *check); /* accepts NULL */
