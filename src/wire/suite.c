#include "wire/suite.h"

#include <string.h>

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/params.h>
#include <openssl/provider.h>
#include <openssl/rand.h>

#include "base/common.h"

#define PROVIDER_NAME "allot-suite"

enum { NAMES_MAX = 3 };

struct offer {
    int operation;
    const char *names[NAMES_MAX];
    OSSL_ALGORITHM algorithms[NAMES_MAX + 1]; /* Those of `source`, and a row of zeros. */
};

static struct offer offers[] = {
    {OSSL_OP_CIPHER, .names = {"AES-128-GCM"}},
    {OSSL_OP_DIGEST, .names = {"SHA2-256"}},
    {OSSL_OP_MAC, .names = {"HMAC"}},
    {OSSL_OP_KDF, .names = {"TLS13-KDF"}},
    {OSSL_OP_KEYEXCH, .names = {SUITE_GROUP}},
    /* Nothing is signed, but OpenSSL sends no hello unless it can name one kind of signature. */
    {OSSL_OP_KEYMGMT, .names = {SUITE_GROUP, "HMAC", "RSA-PSS"}},
    {OSSL_OP_SIGNATURE, .names = {"HMAC"}},
    {OSSL_OP_RAND, .names = {"HASH-DRBG", "SEED-SRC"}},
};

/* OpenSSL's default provider, in a context of its own. */
static OSSL_PROVIDER *source;

/* `names` are separated by colons. */
static bool is_called(const char *names, const char *name)
{
    size_t size = strlen(name);
    for (const char *at = names; (at = strstr(at, name)); at += size)
        if ((at == names || at[-1] == ':') && (!at[size] || at[size] == ':'))
            return true;
    return false;
}

static bool fill(struct offer *offer)
{
    int no_cache;
    const OSSL_ALGORITHM *all = OSSL_PROVIDER_query_operation(source, offer->operation, &no_cache);
    for (size_t i = 0; all && i < NAMES_MAX && offer->names[i]; i++) {
        const OSSL_ALGORITHM *one = all;
        while (one->algorithm_names && !is_called(one->algorithm_names, offer->names[i]))
            one++;
        if (!one->algorithm_names)
            return false;
        offer->algorithms[i] = *one;
    }
    return all;
}

static const OSSL_ALGORITHM *query(void *context, int operation, int *no_cache)
{
    (void)context;
    *no_cache = 0;
    for (size_t i = 0; i < COUNT_OF(offers); i++)
        if (offers[i].operation == operation)
            return offers[i].algorithms;
    return NULL;
}

struct listener {
    OSSL_CALLBACK *take;
    void *argument;
};

static int pass_group(const OSSL_PARAM *group, void *context)
{
    const struct listener *listener = context;
    const char *algorithm = "";
    OSSL_PARAM_get_utf8_string_ptr(OSSL_PARAM_locate_const(group, OSSL_CAPABILITY_TLS_GROUP_ALG),
                                   &algorithm);
    return strcmp(algorithm, SUITE_GROUP) != 0 || listener->take(group, listener->argument);
}

static int list_capabilities(void *context, const char *kind, OSSL_CALLBACK *take, void *argument)
{
    (void)context;
    return strcmp(kind, "TLS-GROUP") != 0 ||
           OSSL_PROVIDER_get_capabilities(source, kind, pass_group,
                                          &(struct listener){take, argument});
}

static int start_provider(const OSSL_CORE_HANDLE *handle, const OSSL_DISPATCH *core,
                          const OSSL_DISPATCH **functions, void **context)
{
    static const OSSL_DISPATCH own[] = {
        {OSSL_FUNC_PROVIDER_QUERY_OPERATION, (void (*)(void))query},
        {OSSL_FUNC_PROVIDER_GET_CAPABILITIES, (void (*)(void))list_capabilities},
        {0},
    };
    (void)handle, (void)core;
    *functions = own;
    *context = OSSL_PROVIDER_get0_provider_ctx(source);
    return 1;
}

/* The usual generator runs on AES, and to find that the source would set up every cipher. */
static bool use_hash_generator(OSSL_LIB_CTX *context)
{
    return RAND_set_DRBG_type(context, "HASH-DRBG", NULL, NULL, "SHA2-256");
}

OSSL_LIB_CTX *suite_open(void)
{
    OSSL_LIB_CTX *inner = OSSL_LIB_CTX_new(), *outer = OSSL_LIB_CTX_new();
    bool ok = inner && outer && use_hash_generator(inner) && use_hash_generator(outer) &&
              (source = OSSL_PROVIDER_load(inner, "default"));
    for (size_t i = 0; ok && i < COUNT_OF(offers); i++)
        ok = fill(&offers[i]);
    if (ok && OSSL_PROVIDER_add_builtin(outer, PROVIDER_NAME, start_provider) &&
        OSSL_PROVIDER_load(outer, PROVIDER_NAME))
        return outer;
    ERR_clear_error();
    OSSL_LIB_CTX_free(outer);
    OSSL_LIB_CTX_free(inner);
    return NULL;
}
