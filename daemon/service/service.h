/* service.h: what every part of a running service shares. `kbenchd serve` owns it all, and it
 * outlives the threads that use it. */
#pragma once

#include "device/device.h"
#include "service/events.h"
#include "store/store.h"
#include "suite/catalog.h"

typedef struct {
    config *cfg;
    catalog *operators; /* the built-in ones */
    device_list *devices;
    char *suites_folder;
    char *data_folder; /* absolute */
    store *db;
    event_bus *events;
} service;
