/* Addresses as configuration spells them: HOST:PORT or [IPV6]:PORT. */
#ifndef ALLOT_WIRE_ADDRESS_H
#define ALLOT_WIRE_ADDRESS_H

#include "base/error.h"

struct address {
    char host[256];
    char port[6];
};

bool address_parse(const char *text, struct address *address, struct error *error);

#endif
