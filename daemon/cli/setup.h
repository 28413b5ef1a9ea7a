/* setup.h: what the commands that work without a service know of this machine. */
#pragma once

#include "cli/command.h"
#include "device/device.h"
#include "suite/suite.h"

/* clang-format off */
#define SETUP_OPTIONS                                                                              \
    {.name = "config", .value = "FILE", .help = "the configuration, for its devices"},             \
    {.name = "suites", .value = "DIR", .help = "where suites are found by name"}
/* clang-format on */

typedef struct {
    config *cfg;
    catalog *cat;
    device_list *devices;
    char *suites; /* the folder */
} setup;

/* Call setup_close() either way. */
bool setup_open(setup *here, const cli_args *args, kb_error *err);
void setup_close(setup *here);

suite_target setup_target(const device_info *dev);

/* Says on stderr which ids and models of a suite are no device's here, since each may be a typo. */
void setup_note_unknown_devices(const setup *here, const suite *s);
