/* libmicrohttpd's callbacks: takes connections and requests in, within bounds of size and time. */
#ifndef ALLOT_HTTP_INTAKE_H
#define ALLOT_HTTP_INTAKE_H

#include <microhttpd.h>

#include "http/http_private.h"

/* In each, `context` is the struct http. */
void intake_connection(void *context, struct MHD_Connection *connection, void **slot,
                       enum MHD_ConnectionNotificationCode code);
enum MHD_Result intake_request(void *context, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *data,
                               size_t *size, void **slot);
void intake_completed(void *context, struct MHD_Connection *connection, void **slot,
                      enum MHD_RequestTerminationCode code);
size_t intake_unescape(void *context, struct MHD_Connection *connection, char *text);

/* Closes the connections that have taken too long over a request, however steadily they send. */
void intake_sweep(struct http *http);

#endif
