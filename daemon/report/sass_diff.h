/* sass_diff.h: two kernels' SASS as a unified diff. Pure. */
#pragma once

/* Each text has one instruction to a line. Lines that differ only in their registers or in where
 * they branch to count as equal, and are shown as the head has them. The caller frees the hunks,
 * which are empty if nothing else differs. */
char *sass_diff(const char *base, const char *head);
