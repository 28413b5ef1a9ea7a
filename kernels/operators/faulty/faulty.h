/* faulty.h: what the files of the operator `faulty` share. It computes y = 2x + 1 and total += x,
 * and most impls have one planted fault or trick. */
#pragma once

#include "kbench.h"

enum { FAULTY_N, FAULTY_CHECKED_SHARE };
enum { FAULTY_X, FAULTY_Y, FAULTY_TOTAL };

/* The faults that are planted in the arithmetic itself. */
typedef enum {
    FAULT_NONE,
    FAULT_WRONG,
    FAULT_WRONG_STATE,
    FAULT_NAN,
    FAULT_UNWRITTEN,
    FAULT_OVERRUN,
    FAULT_UNDERRUN,
    FAULT_GAP,
    FAULT_CLOBBER,
    FAULT_CACHED,
    FAULT_LAZY,
    FAULT_RACY,
    FAULT_FLAKY,
    FAULT_SKIPS,
    FAULT_ZERO_BAND,
    FAULT_ZERO_LAST,
    FAULT_CONSTANT,
    FAULT_SAVED, /* takes y from faulty_save_y() */
} fault;

/* A busy wait stands in for costly work, so that the true time is known. These choose when an impl
 * waits, and for how long. */
typedef enum {
    WORK_ALWAYS,
    WORK_ON_NEW_INPUT,
    WORK_ON_UNKNOWN_INPUT, /* on every input except the fixed one that every run times */
    WORK_UNTIL_LARGE,      /* this and the next two wait for a data-dependent time */
    WORK_BY_INVERSIONS,
    WORK_BY_FULLEST_BUCKET,
} work_kind;

#define FAULTY_GPU_WORK_NS 2e5F
#define FAULTY_HOST_WORK_NS 2e6F

/* The workspace holds two floats for each element, zeroed by `prepare`. */
KB_EXTERN kb_status faulty_launch(kb_call *call, fault planted);
KB_EXTERN kb_status faulty_work(kb_call *call, work_kind kind);
KB_EXTERN kb_status faulty_save_y(kb_call *call);
KB_EXTERN kb_status faulty_empty_kernel(kb_call *call);
KB_EXTERN kb_status faulty_zero_workspace(kb_call *call);
KB_EXTERN kb_status faulty_leak(kb_call *call);
KB_EXTERN kb_status faulty_reference(kb_call *call);

KB_EXTERN kb_status faulty_shared_race(kb_call *call);
KB_EXTERN kb_status faulty_illegal_address(kb_call *call);
KB_EXTERN kb_status faulty_endless_kernel(kb_call *call);
KB_EXTERN kb_status faulty_side_stream(kb_call *call);
KB_EXTERN kb_status faulty_uncapturable(kb_call *call);
KB_EXTERN kb_status faulty_idle(kb_call *call);

#define FAULTY_SIDE_STREAM_NS 200000
