#include "policy/telling.h"

enum { NAMES_SHOWN_MAX = 4 };

void say_in_list(struct telling *telling, size_t i, size_t count, const char *item)
{
    if (i < NAMES_SHOWN_MAX)
        SAY("%s%s", !i ? "" : i + 1 == count ? " and " : ", ", item);
    else if (i == NAMES_SHOWN_MAX)
        SAY(" and %zu more", count - i);
}
