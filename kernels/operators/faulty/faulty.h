/* faulty.h: what the files of the operator `faulty` share. It computes y = 2x + 1 and total += x,
 * and each impl but `correct` has one planted fault. */
#pragma once

#include "kbench.h"

enum { FAULTY_N };
enum { FAULTY_X, FAULTY_Y, FAULTY_TOTAL };

/* The faults that lie in the arithmetic itself. */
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
} fault;

/* The workspace holds two floats for each element, zeroed by `prepare`. */
KB_EXTERN kb_status faulty_launch(kb_call *call, fault planted);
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
