#include "model/acceptance.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

void acceptance_list_add(acceptance_list *list, acceptance item)
{
    list->items = alloc_grow(list->items, list->count, &list->capacity, sizeof item);
    item.filter = text_dup(item.filter);
    item.reason = text_dup(item.reason);
    item.by = text_dup(item.by);
    list->items[list->count++] = item;
}

void acceptance_list_free(acceptance_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free((void *)list->items[i].filter);
        free((void *)list->items[i].reason);
        free((void *)list->items[i].by);
    }
    free(list->items);
}
