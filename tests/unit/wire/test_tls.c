#include "tests/unit/unit.h"

#include <openssl/conf.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "wire/tls.h"

static const struct digest secret = {{1, 2, 3}};
static const struct principal ada = {IDENTITY_USER, "ada", .nonce = 7};

static struct tls *dialler, *acceptor;
static SSL *client, *server;
static struct error client_error;

/* Returns whether both ends completed it. */
static bool shake_hands(void)
{
    BIO *near, *far;
    assert_true(BIO_new_bio_pair(&near, 0, &far, 0));
    SSL_set_bio(client, near, near);
    SSL_set_bio(server, far, far);
    int dialled = 0, accepted = 0;
    for (int round = 0; round < 3; round++) {
        dialled = SSL_do_handshake(client);
        if (dialled != 1 && SSL_get_error(client, dialled) != SSL_ERROR_WANT_READ) {
            tls_explain(client, dialled, &client_error);
            return false;
        }
        accepted = SSL_do_handshake(server);
        ERR_clear_error();
    }
    return dialled == 1 && accepted == 1;
}

static int set_up(void **state)
{
    (void)state;
    struct error error;
    dialler = tls_open(NULL, &error);
    acceptor = tls_open(&secret, &error);
    struct credential credential = credential_derive(&secret, &ada);
    client = tls_dial(dialler, &credential, PROTOCOL_CLIENT);
    server = tls_accept(acceptor);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    SSL_free(client);
    SSL_free(server);
    tls_close(dialler);
    tls_close(acceptor);
    return 0;
}

static void the_suite_is_pinned_and_the_exchange_ephemeral(void **state)
{
    (void)state;
    assert_true(shake_hands());
    assert_int_equal(SSL_version(client), TLS1_3_VERSION);
    assert_string_equal(SSL_get_cipher_name(client), "TLS_AES_128_GCM_SHA256");
    assert_string_equal(tls_principal(server)->name, "ada");
    EVP_PKEY *share = NULL;
    assert_true(SSL_get_peer_tmp_key(client, &share));
    assert_true(EVP_PKEY_is_a(share, "X25519"));
    EVP_PKEY_free(share);
    /* No ticket follows. */
    assert_int_equal(BIO_pending(SSL_get_rbio(client)), 0);
}

static void a_key_of_another_cluster_is_denied(void **state)
{
    (void)state;
    struct credential foreign = credential_derive(&(struct digest){{9}}, &ada);
    SSL_free(client);
    client = tls_dial(dialler, &foreign, PROTOCOL_CLIENT);
    assert_false(shake_hands());
    assert_int_equal(client_error.code, ERROR_DENIED);
    assert_int_equal(ERR_peek_error(), 0);
}

static void a_dialler_with_no_key_is_refused(void **state)
{
    (void)state;
    SSL_set_psk_use_session_callback(client, NULL);
    assert_false(shake_hands());
    assert_false(SSL_is_init_finished(server));
}

static void a_dialler_with_no_protocol_is_refused(void **state)
{
    (void)state;
    assert_int_equal(SSL_set_alpn_protos(client, NULL, 0), 0);
    assert_false(shake_hands());
    assert_false(SSL_is_init_finished(server));
}

static void a_certificate_does_not_stand_in_for_the_key(void **state)
{
    (void)state;
    /* The one kind that a dialler says it takes; short, since a key is slow to make. */
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)1024);
    X509 *certificate = X509_new();
    SSL_CTX *impostor = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_security_level(impostor, 0);
    assert_true(
        X509_set_pubkey(certificate, key) && X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), 3600) &&
        X509_sign(certificate, key, EVP_sha256()) &&
        SSL_CTX_use_certificate(impostor, certificate) && SSL_CTX_use_PrivateKey(impostor, key));
    SSL_free(server);
    server = SSL_new(impostor);
    SSL_set_accept_state(server);
    assert_false(shake_hands());
    assert_int_equal(SSL_get_verify_result(client), X509_V_ERR_CERT_REJECTED);
    SSL_CTX_free(impostor);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

/* With all of OpenSSL everything would work as well, only slower. */
static void no_other_cipher_is_set_up(void **state)
{
    (void)state;
    assert_true(SSL_set_cipher_list(client, "RSA-PSK-AES128-GCM-SHA256:PSK-AES128-GCM-SHA256"));
    assert_false(SSL_set_cipher_list(client, "ECDHE-RSA-AES256-GCM-SHA384"));
    ERR_clear_error();
}

/* A program that uses liballot may have loaded it. It stays loaded, so this test comes last. */
static void the_hosts_configuration_has_no_say(void **state)
{
    static const char text[] = "openssl_conf = all\n"
                               "[all]\n"
                               "alg_section = algorithms\n"
                               "ssl_conf = ssl\n"
                               "[algorithms]\n"
                               "default_properties = fips=yes\n"
                               "[ssl]\n"
                               "system_default = strict\n"
                               "[strict]\n"
                               "MaxProtocol = TLSv1.2\n"
                               "Protocol = -TLSv1.3\n"
                               "CipherString = ECDHE+AES256@SECLEVEL=4\n"
                               "Ciphersuites = TLS_AES_256_GCM_SHA384\n"
                               "Groups = P-384\n"
                               "SignatureAlgorithms = ECDSA+SHA384\n";
    BIO *file = BIO_new_mem_buf(text, -1);
    CONF *configuration = NCONF_new(NULL);
    OPENSSL_load_builtin_modules();
    assert_true(NCONF_load_bio(configuration, file, &(long){0}) > 0 &&
                CONF_modules_load(configuration, NULL, 0) > 0);
    NCONF_free(configuration);
    BIO_free(file);

    tear_down(state);
    set_up(state);
    assert_int_equal(ERR_peek_error(), 0);
    the_suite_is_pinned_and_the_exchange_ephemeral(state);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_suite_is_pinned_and_the_exchange_ephemeral),
        TEST(a_key_of_another_cluster_is_denied),
        TEST(a_dialler_with_no_key_is_refused),
        TEST(a_dialler_with_no_protocol_is_refused),
        TEST(a_certificate_does_not_stand_in_for_the_key),
        TEST(no_other_cipher_is_set_up),
        TEST(the_hosts_configuration_has_no_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
