#include "dashboard/files.h"

#include <string.h>

bool dashboard_file_find(const char *path, struct dashboard_file *file)
{
    for (const struct dashboard_file *row = dashboard_files; row->path; row++)
        if (strcmp(row->path, path) == 0) {
            *file = *row;
            return true;
        }
    return false;
}
