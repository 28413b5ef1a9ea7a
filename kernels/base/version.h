/* version.h: what the daemon and the runner must agree on. */
#pragma once

#define KBENCHD_VERSION "0.1.0"
#define RUNNER_PROTOCOL 1
