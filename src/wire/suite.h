/* The part of OpenSSL that Allot's one cipher suite needs.
 *
 * When first asked for any cipher, OpenSSL 3 sets up all of them, and likewise each other kind of
 * algorithm. That takes longer than the rest of `allot submit`. So this is a library context whose
 * only provider passes on a short list of the default provider's algorithms, unchanged. */
#ifndef ALLOT_WIRE_SUITE_H
#define ALLOT_WIRE_SUITE_H

#include <openssl/types.h>

#define SUITE_GROUP "X25519"

/* For SSL_CTX_new_ex. Call it once: the context lasts as long as the process. If it cannot be made
 * this is NULL, which to OpenSSL means its default context. */
OSSL_LIB_CTX *suite_open(void);

#endif
