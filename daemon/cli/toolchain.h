/* toolchain.h: what a build on this machine depends on, besides the project's files. A base that
 * another compiler built must not be compared with a new head. */
#pragma once

#include "exec/project/checkout.h"
#include "util/digest.h"

/* It changes with kbenchd, the programs on the build's PATH, the Python packages installed beside
 * them, and the variables that choose an environment or a CUDA Toolkit. */
hex_text toolchain_digest(const checkout *co);
