/* links.h: makes one folder stand in for another. */
#pragma once

/* Gives `into` a link to each entry of `from` whose name it lacks. Failures are ignored. */
void links_to_entries(const char *from, const char *into);
