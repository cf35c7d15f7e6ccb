#include "wire/tls.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "wire/suite.h"

struct tls {
    SSL_CTX *context;
    bool accepts, is_replica;
    struct keyring keyring;
    int64_t epoch;
};

/* What one SSL knows of its two ends. It is freed with the SSL. */
struct parties {
    struct credential credential;
    struct principal_text identity;
    bool identified;
    enum protocol protocol;
};

/* As ALPN spells them: a length and a name. */
static const char *const protocol_names[] = {
    [PROTOCOL_CLIENT] = "\007allot/1",
    [PROTOCOL_RAFT] = "\014allot-raft/1",
    [PROTOCOL_PEER] = "\014allot-peer/1",
};

static int parties_index = -1;
static OSSL_LIB_CTX *library;

static void free_parties(void *session, void *parties, CRYPTO_EX_DATA *data, int index, long number,
                         void *pointer)
{
    (void)session, (void)data, (void)index, (void)number, (void)pointer;
    if (parties)
        explicit_bzero(parties, sizeof(struct parties));
    free(parties);
}

/* Starting OpenSSL is most of a short command's time, so skip what a pinned suite never uses. */
static void start_library(void)
{
    if (OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_LOAD_SSL_STRINGS |
                             OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS | OPENSSL_INIT_NO_ADD_ALL_CIPHERS |
                             OPENSSL_INIT_NO_ADD_ALL_DIGESTS | OPENSSL_INIT_NO_ATEXIT,
                         NULL))
        parties_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, free_parties);
    library = suite_open();
}

static struct parties *parties_of(const SSL *session)
{
    return SSL_get_ex_data(session, parties_index);
}

/* OpenSSL takes an external key in the form of a session to resume. */
static SSL_SESSION *wrap_key(SSL *session, const struct digest *key)
{
    static const uint8_t aes_128_gcm_sha256[] = {0x13, 0x01};
    SSL_SESSION *wrapped = SSL_SESSION_new();
    ALLOT_ASSERT(wrapped && SSL_SESSION_set1_master_key(wrapped, key->bytes, DIGEST_BYTES) &&
                 SSL_SESSION_set_cipher(wrapped, SSL_CIPHER_find(session, aes_128_gcm_sha256)) &&
                 SSL_SESSION_set_protocol_version(wrapped, TLS1_3_VERSION));
    return wrapped;
}

static int offer_key(SSL *session, const EVP_MD *hash, const uint8_t **identity, size_t *size,
                     SSL_SESSION **key)
{
    (void)hash;
    struct parties *parties = parties_of(session);
    *identity = (const uint8_t *)parties->identity.text;
    *size = strlen(parties->identity.text);
    *key = wrap_key(session, &parties->credential.key);
    return 1;
}

/* With no key found the handshake fails, since there is no certificate to fall back on. */
static int find_key(SSL *session, const uint8_t *identity, size_t size, SSL_SESSION **key)
{
    const struct tls *tls = SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));
    struct parties *parties = parties_of(session);
    struct principal principal;
    struct error error;
    *key = NULL;
    parties->identified = false;
    if (size >= sizeof parties->identity.text || memchr(identity, 0, size))
        return 1;
    memcpy(parties->identity.text, identity, size);
    parties->identity.text[size] = 0;
    if (!principal_parse(parties->identity.text, &principal, &error))
        return 1;
    /* A key under a secret that is not here then fails as any wrong key does. */
    const struct secret *secret = keyring_find(&tls->keyring, principal.secret);
    parties->credential =
        credential_derive(secret ? &secret->value : &tls->keyring.used.value, &principal);
    parties->identified = true;
    *key = wrap_key(session, &parties->credential.key);
    return 1;
}

/* OpenSSL does not ask for a choice when the dialler names no protocol at all. */
static int require_protocol(SSL *session, int *alert, void *context)
{
    (void)context;
    const uint8_t *names;
    size_t size;
    if (SSL_client_hello_get0_ext(session, TLSEXT_TYPE_application_layer_protocol_negotiation,
                                  &names, &size))
        return SSL_CLIENT_HELLO_SUCCESS;
    *alert = SSL_AD_NO_APPLICATION_PROTOCOL;
    return SSL_CLIENT_HELLO_ERROR;
}

/* Runs after find_key. OpenSSL has checked the lengths inside `names`. */
static int choose_protocol(SSL *session, const uint8_t **chosen, uint8_t *chosen_size,
                           const uint8_t *names, unsigned size, void *context)
{
    (void)context;
    struct parties *parties = parties_of(session);
    bool is_replica = parties->identified && parties->credential.principal.kind == IDENTITY_REPLICA;
    for (size_t at = 0; at < size; at += (size_t)names[at] + 1) {
        struct bytes name = {names + at, (size_t)names[at] + 1};
        for (size_t protocol = 0; protocol < COUNT_OF(protocol_names); protocol++) {
            if (bytes_compare(name, bytes_of_text(protocol_names[protocol])) != 0 ||
                (protocol != PROTOCOL_CLIENT && !is_replica))
                continue;
            parties->protocol = (enum protocol)protocol;
            *chosen = name.data + 1;
            *chosen_size = name.data[0];
            return SSL_TLSEXT_ERR_OK;
        }
    }
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* A server that shows a certificate has not proved that it knows the key. */
static int refuse_certificate(X509_STORE_CTX *store, void *context)
{
    (void)context;
    X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
    return 0;
}

/* A new context starts from the host's openssl.cnf, if anything in the process has loaded that. */
static bool pin_suite(SSL_CTX *context)
{
    enum { SECURITY_LEVEL = 2 };
    static const int signature[] = {NID_sha256, EVP_PKEY_RSA_PSS}; /* Named, and never used. */
    ERR_clear_error();
    SSL_CTX_set_security_level(context, SECURITY_LEVEL);
    SSL_CTX_clear_options(context, SSL_OP_NO_TLSv1_3 | SSL_OP_ALLOW_NO_DHE_KEX |
                                       SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    return SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
           SSL_CTX_set_max_proto_version(context, TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") &&
           SSL_CTX_set1_groups_list(context, SUITE_GROUP) &&
           SSL_CTX_set1_sigalgs(context, signature, COUNT_OF(signature));
}

struct tls *tls_open(const struct digest *secret, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);

    SSL_CTX *context = parties_index < 0 ? NULL : SSL_CTX_new_ex(library, NULL, TLS_method());
    if (!context || !pin_suite(context) || !SSL_CTX_set_num_tickets(context, 0)) {
        error_set(error, ERROR_SYSTEM, "cannot set up TLS 1.3 with X25519: OpenSSL error %08lX",
                  ERR_get_error());
        SSL_CTX_free(context);
        return NULL;
    }
    /* Frames carry their own lengths, so a connection cut short cannot pass for a whole message. */
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_cert_verify_callback(context, refuse_certificate, NULL);

    struct tls *tls = must_alloc(sizeof *tls);
    tls->context = context;
    if (secret) {
        tls->accepts = true;
        tls->keyring.used.value = *secret;
        SSL_CTX_set_app_data(context, tls);
        SSL_CTX_set_client_hello_cb(context, require_protocol, NULL);
        SSL_CTX_set_psk_find_session_callback(context, find_key);
        SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    }
    return tls;
}

void tls_close(struct tls *tls)
{
    if (!tls)
        return;
    SSL_CTX_free(tls->context);
    explicit_bzero(tls, sizeof *tls);
    free(tls);
}

void tls_rekey(struct tls *tls, const struct keyring *keyring, int64_t epoch)
{
    tls->is_replica = true;
    tls->keyring = *keyring;
    tls->epoch = epoch;
}

static SSL *session_new(struct tls *tls)
{
    SSL *session = SSL_new(tls->context);
    ALLOT_ASSERT(session &&
                 SSL_set_ex_data(session, parties_index, must_alloc(sizeof(struct parties))));
    return session;
}

SSL *tls_dial(struct tls *tls, const struct credential *credential, enum protocol protocol)
{
    SSL *session = session_new(tls);
    struct credential offered = *credential;
    if (tls->is_replica && offered.principal.kind == IDENTITY_REPLICA) {
        offered.principal.epoch = tls->epoch;
        offered = keyring_issue(&tls->keyring, offered.principal);
    }
    *parties_of(session) =
        (struct parties){offered, principal_format(&offered.principal), true, protocol};
    struct bytes name = bytes_of_text(protocol_names[protocol]);
    ALLOT_ASSERT(SSL_set_alpn_protos(session, name.data, (unsigned)name.size) == 0);
    SSL_set_psk_use_session_callback(session, offer_key);
    SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
    SSL_set_connect_state(session);
    return session;
}

SSL *tls_accept(struct tls *tls)
{
    ALLOT_ASSERT(tls->accepts);
    SSL *session = session_new(tls);
    SSL_set_accept_state(session);
    return session;
}

const struct principal *tls_principal(const SSL *session)
{
    const struct parties *parties = parties_of(session);
    ALLOT_ASSERT(parties->identified);
    return &parties->credential.principal;
}

enum protocol tls_protocol(const SSL *session)
{
    return parties_of(session)->protocol;
}

static void explain_reason(const SSL *session, unsigned long code, struct error *error)
{
    const char *identity = parties_of(session)->identity.text;
    switch (ERR_GET_LIB(code) == ERR_LIB_SSL ? ERR_GET_REASON(code) : 0) {
    /* Versions of OpenSSL differ in the alert that they send for a wrong key. */
    case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
    case SSL_R_BINDER_DOES_NOT_VERIFY:
        error_set(error, ERROR_DENIED, "the key of %s is not one of this cluster's", identity);
        break;
    case SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL:
        error_set(error, ERROR_DENIED, "the server does not speak %s with %s",
                  protocol_names[tls_protocol(session)] + 1, identity);
        break;
    case SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE:
    case SSL_R_CERTIFICATE_VERIFY_FAILED:
    case SSL_R_WRONG_VERSION_NUMBER:
        error_set(error, ERROR_UNAVAILABLE, "the other end does not speak Allot's TLS");
        break;
    default:
        error_set(error, ERROR_UNAVAILABLE, "TLS failed (\"openssl errstr %08lX\" says why)", code);
    }
}

void tls_explain(SSL *session, int result, struct error *error)
{
    int cause = errno, kind = SSL_get_error(session, result);
    if (kind == SSL_ERROR_SSL)
        explain_reason(session, ERR_peek_error(), error);
    else if (kind == SSL_ERROR_SYSCALL && cause)
        error_set(error, ERROR_UNAVAILABLE, "the connection failed: %s", strerror(cause));
    else if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        error_set(error, ERROR_UNAVAILABLE, "the connection timed out");
    else
        error_set(error, ERROR_UNAVAILABLE, "the other end closed the connection");
    /* A stale entry would make the thread's next SSL call look like a failure. */
    ERR_clear_error();
}
