/* checkout_build.h: builds a checkout and lists its operators. A failure is ERROR_INVALID if the
 * project is at fault, and ERROR_UNAVAILABLE if the machine is. */
#pragma once

#include "exec/project/checkout.h"
#include "suite/catalog.h"

/* Runs the build command, if there is one, as the project's user and behind its launcher. */
bool checkout_build(const checkout *co, const child_watch *watch, kb_error *err);

/* Adds that command, if there is one, and its variables. Returns its time limit in seconds. */
double checkout_add_build(const checkout *co, const child_watch *watch, strv *argv, strv *env);

/* Sets the kind of `failure`, for a build command that failed as `ended` says. */
void checkout_classify_build(const checkout *co, child_result ended, const child_watch *watch,
                             kb_error *failure);

/* The built-in operators and those of the checkout's plug-ins, which must have been built. */
catalog *checkout_describe(const checkout *co, const child_watch *watch, kb_error *err);
