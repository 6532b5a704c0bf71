//! Decisions that come in by webhook.

use stepgate_server::webhook::Secret;

use crate::support::*;

struct Bot {
    secret: Secret,
    server: Caller,
}

impl Bot {
    /// An approver of the tenant `acme`, on a server of its own.
    async fn of(w: &World, secret: &Secret) -> Self {
        let identity = Identity::new("bot", Role::Approver).confined_to("tenant", "acme");
        Self {
            server: Caller::of(w.builder().signer(identity, secret.clone())).await,
            secret: secret.clone(),
        }
    }

    fn signing(&self, id: &str, at: Timestamp, message: &Value) -> Caller {
        let headers = self.secret.sign(id, at, message.to_string().as_bytes());
        headers
            .iter()
            .fold(self.server.clone(), |caller, (name, value)| {
                caller.with(name, value)
            })
    }

    async fn send(&self, id: &str, at: Timestamp, message: &Value) -> Answered {
        self.signing(id, at, message)
            .post("webhooks/bot", message)
            .await
    }
}

fn message(verb: &str, run: &str, answer: &Value) -> Value {
    json!({"type": verb, "data": {"run": run, "approval": "ap_0_0", "answer": answer}})
}

#[tokio::test]
async fn only_a_message_that_is_signed_whole_and_in_time_decides() {
    let w = World::new().await;
    let (answer, bot) = (
        w.waiting("acme-1").await,
        Bot::of(&w, &Secret::generate().unwrap()).await,
    );
    let [approve, reject] =
        ["approval.approve", "approval.reject"].map(|verb| message(verb, "acme-1", &answer));
    let (now, past_it) = (w.clock.now(), Secret::WINDOW + Duration::from_secs(1));
    let stranger = Bot {
        secret: Secret::generate().unwrap(),
        server: bot.server.clone(),
    };
    for refused in [
        bot.server
            .named("admin")
            .post("webhooks/bot", &approve)
            .await,
        stranger.send("m", now, &approve).await,
        bot.signing("m", now, &reject)
            .post("webhooks/bot", &approve)
            .await,
        bot.signing("m", now, &approve)
            .with("webhook-id", "n")
            .post("webhooks/bot", &approve)
            .await,
        bot.signing("m", now, &approve)
            .post("webhooks/admin", &approve)
            .await,
        bot.send("m", now.minus(past_it), &approve).await,
        bot.send("m", now.plus(past_it), &approve).await,
    ] {
        refused.refused(401, "unauthenticated");
    }
    bot.send("m", now.minus(Secret::WINDOW), &approve)
        .await
        .ok();
    let approval = bot
        .server
        .named("viewer")
        .get("runs/acme-1/approvals/ap_0_0")
        .await
        .ok();
    assert_eq!(column(&approval["votes"], "by"), json!(["bot"]));
}

#[tokio::test]
async fn a_message_that_was_refused_cannot_be_replayed_later_at_any_server() {
    let (w, secret) = (World::new().await, Secret::generate().unwrap());
    let (one, other) = (Bot::of(&w, &secret).await, Bot::of(&w, &secret).await);
    let (early, now) = (
        message("run.reply", "acme-1", &json!({"text": "Yes", "step": 0})),
        w.clock.now(),
    );
    one.send("m", now, &early).await.refused(404, "not_found");
    w.start("acme-1", &asking()).await;
    other.send("m", now, &early).await.refused(409, "replayed");
    other
        .send(
            "n",
            now,
            &message("run.reply", "acme-1", &json!({"text": "Yes"})),
        )
        .await
        .refused(400, "invalid");
    other.send("o", now, &early).await.ok();
}

#[tokio::test]
async fn a_signer_keeps_to_their_labels_and_old_ids_are_forgotten() {
    let w = World::new().await;
    let bot = Bot::of(&w, &Secret::generate().unwrap()).await;
    let approve = message("approval.approve", "globex-1", &w.waiting("globex-1").await);
    let mut kept = Vec::new();
    for id in ["a", "b", "c"] {
        bot.send(id, w.clock.now(), &approve)
            .await
            .refused(404, "not_found");
        let rows = store::RowQuery::between("received/", "received0");
        kept.push(w.gate.store().rows(&rows).await.unwrap().len());
        w.clock.advance(2 * HOUR);
    }
    assert_eq!(kept, [2; 3]);
}
