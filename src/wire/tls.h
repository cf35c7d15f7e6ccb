/* TLS 1.3 with external pre-shared keys, TLS_AES_128_GCM_SHA256 and an ephemeral key exchange. ALPN
 * names the protocol and its version. Inside, a frame is a 4-byte big-endian length and its bytes.
 */
#ifndef ALLOT_WIRE_TLS_H
#define ALLOT_WIRE_TLS_H

#include <openssl/types.h>

#include "wire/keyring.h"
#include "wire/keys.h"

enum protocol {
    PROTOCOL_CLIENT, /* "allot/1": clients and executors (wire/messages.h). */
    PROTOCOL_RAFT,   /* "allot-raft/1": replicas only. */
    PROTOCOL_PEER,   /* "allot-peer/1": replicas only; forwarding, clocks and status. */
};

/* One for each process, or for each client. With a secret it can accept as well as dial. */
struct tls;

struct tls *tls_open(const struct digest *secret, struct error *error);
void tls_close(struct tls *tls);

/* For a replica: from now on it accepts keys under either secret. Whatever credential it dials with
 * as a replica is made afresh, for this epoch and under the secret in use. */
void tls_rekey(struct tls *tls, const struct keyring *keyring, int64_t epoch);

/* A session ready for SSL_do_handshake, with no BIO yet. Release with SSL_free. */
SSL *tls_dial(struct tls *tls, const struct credential *credential, enum protocol protocol);
SSL *tls_accept(struct tls *tls);

/* After an accepted handshake: who proved their key, and what they speak. */
const struct principal *tls_principal(const SSL *session);
enum protocol tls_protocol(const SSL *session);

/* Explains a failed SSL call that returned `result`: ERROR_DENIED if the key was rejected, and
 * otherwise ERROR_UNAVAILABLE. */
void tls_explain(SSL *session, int result, struct error *error);

#endif
