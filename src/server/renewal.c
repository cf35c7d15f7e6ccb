#include "server/renewal.h"

#include <string.h>

#include "core/upkeep.h"
#include "wire/upkeep.h"

static void hand_out(struct leader *leader, struct session *session)
{
    struct principal principal = session->principal;
    principal.secret = leader->host->secret_id;
    struct credential credential = credential_derive(leader->host->secret, &principal);
    char key[DIGEST_HEX_SIZE];
    hex_encode(credential.key.bytes, DIGEST_BYTES, key);
    session_push(session, MESSAGE_KEY, &key_notice_schema,
                 &(struct key_notice){principal_format(&principal).text, key});
    explicit_bzero(key, sizeof key);
    explicit_bzero(&credential, sizeof credential);
}

static void noted(struct leader *leader, struct waiter *waiter, const struct receipt *receipt,
                  const struct error *error)
{
    (void)leader, (void)waiter, (void)receipt, (void)error;
}

void renewal_offer(struct leader *leader, struct session *session, const struct identity *actor)
{
    const struct cluster *cluster = &leader->machine->state.cluster;
    if (cluster->rotation < ROTATION_SWITCHING || leader->host->secret_id != cluster->secret ||
        session->renewed_for == cluster->secret)
        return;
    session->renewed_for = cluster->secret;
    if (session->principal.secret != cluster->secret)
        hand_out(leader, session);
    else if (actor->secret != cluster->secret)
        leader_propose(leader, COMMAND_UPKEEP_STEP,
                       &(struct upkeep_step){UPKEEP_KEYS_MOVED, cluster->secret, "", &actor->id, 1},
                       noted);
}
