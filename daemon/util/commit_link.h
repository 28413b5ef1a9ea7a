/* commit_link.h: where a project's commits can be read in a browser. */
#pragma once

/* The address to put a commit's hash after, as GitHub, GitLab and Gitea have it. NULL for a
 * repository that is NULL or on this machine. The caller frees it. */
char *link_commit_prefix(const char *repository);
