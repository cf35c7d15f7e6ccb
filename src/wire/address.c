#include "wire/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PORT_MAX = 65535 };

bool address_parse(const char *text, struct address *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    if (!colon || text[strlen(text) - 1] == ']')
        return FAIL(error, ERROR_MALFORMED, "the address \"%s\" has no port; write HOST:PORT",
                    text);

    const char *host = text;
    size_t size = (size_t)(colon - text);
    bool bracketed = size >= 2 && host[0] == '[' && host[size - 1] == ']';
    if (bracketed) {
        host++;
        size -= 2;
    }
    if (!bracketed && memchr(host, ':', size))
        return FAIL(error, ERROR_MALFORMED, "the address \"%s\" needs brackets, as in [::1]:7400",
                    text);
    if (!size || size >= sizeof address->host || strcspn(host, "[]/ \t\r\n") < size)
        return FAIL(error, ERROR_MALFORMED, "the address \"%s\" has no valid host", text);

    const char *digits = colon + 1;
    size_t n_digits = strspn(digits, "0123456789");
    long port = digits[n_digits] || n_digits >= sizeof address->port ? 0 : strtol(digits, NULL, 10);
    if (port < 1 || port > PORT_MAX)
        return FAIL(error, ERROR_MALFORMED, "the address \"%s\" needs a port from 1 to %d", text,
                    PORT_MAX);

    *address = (struct address){0};
    memcpy(address->host, host, size);
    memcpy(address->port, digits, n_digits);
    return true;
}
