#include "http/health.h"

static void show_health(struct exchange *exchange, const struct errand *errand)
{
    (void)errand;
    buffer_add_text(&exchange->out, "ok\n");
    exchange_reply(exchange, MHD_HTTP_OK, TYPE_TEXT);
}

void serve_health(struct exchange *exchange)
{
    exchange_ask(exchange, (struct errand){0}, show_health);
}

static void show_readiness(struct exchange *exchange, const struct errand *errand)
{
    if (errand->site.ready)
        show_health(exchange, errand);
    else
        exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s is not ready: %s",
                        exchange->http->config->name, errand->site.trouble);
}

void serve_readiness(struct exchange *exchange)
{
    /* A page whose own replica has gone asks the others. */
    exchange_add_header(exchange, MHD_HTTP_HEADER_ACCESS_CONTROL_ALLOW_ORIGIN, "*");
    exchange_ask(exchange, (struct errand){.parts = ERRAND_SITE}, show_readiness);
}

static void show_metrics(struct exchange *exchange, const struct errand *errand)
{
    buffer_add(&exchange->out, errand->metrics.data, errand->metrics.size);
    exchange_reply(exchange, MHD_HTTP_OK, TYPE_METRICS);
}

void serve_metrics(struct exchange *exchange)
{
    exchange_ask(exchange, (struct errand){.parts = ERRAND_METRICS}, show_metrics);
}
