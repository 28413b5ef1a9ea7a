/* spin.h: what the files of the operator `spin` share. */
#pragma once

#include "kbench.h"

enum { SPIN_NS };
enum { SPIN_WAITED };

KB_EXTERN kb_status spin_on_gpu(kb_call *call);
