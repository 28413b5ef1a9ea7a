/* runner.h: what libkbench exports, to the thin main and to any other process that hosts it. */
#pragma once

#define RUNNER_EXPORT __attribute__((visibility("default")))

/* Serves docs/protocol.md on standard input and output until the input ends; gives an exit code. */
RUNNER_EXPORT int kb_runner_serve(void);
