/* version.h: what the daemon and the runner must agree on. */
#pragma once

#define KBENCHD_VERSION "0.2.0"
#define RUNNER_PROTOCOL 1
