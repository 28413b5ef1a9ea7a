/* runner.h: what libkbench exports, to the thin main and to any other process that hosts it. */
#pragma once

#include "kbench.h"

#define RUNNER_EXPORT __attribute__((visibility("default")))

/* Gives the reply to one request of docs/reference/protocol.md. It lasts until the next call. */
typedef const char *runner_answer_fn(const char *request);
RUNNER_EXPORT const char *kb_runner_answer(const char *request);

/* Serves the protocol on standard input and output until the input ends; gives an exit code.
 * `answer` is kb_runner_answer, or a host's function around it. */
RUNNER_EXPORT int kb_runner_serve(runner_answer_fn *answer);

/* Each adds a plug-in, after hello and between cases, and gives NULL or what is wrong with it. */
RUNNER_EXPORT const char *kb_runner_load(const char *path);
RUNNER_EXPORT const char *kb_runner_add(const kb_plugin *plugin);

/* Has `describe` say that what is added from now on comes from this place in hello's `plugins`. */
RUNNER_EXPORT void kb_runner_credit(int plugin);

/* NULL if unknown. It lasts until the next plug-in is added. */
RUNNER_EXPORT const kb_operator *kb_runner_operator(const char *name);

/* Back to before hello, between cases; plug-ins stay. It is for the fuzzer and is not exported,
 * since only the host can be opened twice. */
void runner_start_over(void);
