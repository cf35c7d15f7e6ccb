/* The dashboard's files, which the build puts inside the server. */
#ifndef ALLOT_DASHBOARD_FILES_H
#define ALLOT_DASHBOARD_FILES_H

#include "base/common.h"

struct dashboard_file {
    const char *type; /* For Content-Type. */
    struct bytes content;
    const char *path; /* From its leading slash. */
};

bool dashboard_file_find(const char *path, struct dashboard_file *file);

/* The generated table, which ends with a row of zeros. */
extern const struct dashboard_file dashboard_files[];

#endif
